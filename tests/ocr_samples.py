"""The same two pages, in each format of OCR output."""

TSV = (
    "level\tpage_num\tblock_num\tpar_num\tline_num\tword_num\tleft\ttop\twidth\theight\tconf\ttext\n"
    "1\t1\t0\t0\t0\t0\t0\t0\t200\t100\t-1\t\n"
    '5\t1\t1\t1\t1\t1\t10\t20\t30\t10\t96.5\t"Щи&\n'
    "5\t1\t1\t1\t1\t2\t45\t20\t3\t10\t95\t \n"
    "1\t2\t0\t0\t0\t0\t0\t0\t200\t100\t-1\n"
    "5\t2\t1\t1\t1\t1\t50\t60\t20\t10\t91\t9.90\n"
)
HOCR = """<html><head><meta charset=utf-8><title>Title</title></head><body>
<div class='ocr_page' title='image "a; bbox 1.png"; bbox 0 0 200 100'><div class='ocr_carea'>
<span class='ocr_line' title='bbox 0 0 99 99'>
<span class='ocrx_word' title='bbox 10 20 40 30; x_wconf 9'><b>&quot;Щ</b><span>и</span>&amp;</span> </span></div></div>
<div class='ocr_page' title='bbox 0 0 200 100'><span class='ocr_line' title='bbox 50 60 70 70'>9.90</span><br></div>
</body></html>"""
ALTO = """<a:alto xmlns:a="http://www.loc.gov/standards/alto/ns-v4#"><a:Layout><a:Page WIDTH="200" HEIGHT="100">
<a:String HPOS="10" VPOS="20" WIDTH="30.0" HEIGHT="10" CONTENT="&quot;Щи&amp;"/></a:Page>
<a:Page WIDTH="200" HEIGHT="100"><a:String HPOS="50" VPOS="60" WIDTH="20" HEIGHT="10" CONTENT="9.90"/></a:Page>
</a:Layout></a:alto>"""

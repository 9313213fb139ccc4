"""From images, PDFs and OCR files to pages of text with boxes."""

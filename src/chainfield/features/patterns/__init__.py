"""Wapiti's patterns (Lavergne, Cappé and Yvon, 2010), which extend the templates of CRF++."""

"""From files to tokens: formats, tables, the tokeniser, and spans as tags."""

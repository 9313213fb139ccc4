"""From boxes on a page to reading order, tokens and features of layout."""

SELECT * FROM page_with_site WHERE language = 'en' AND id = ANY ($1)

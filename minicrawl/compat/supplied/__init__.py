"""What Scrapy's modules outside ``utils`` have and ours lack. names.py gives each its place."""

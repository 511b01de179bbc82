"""Keeps a spider signed in. Only a crawl whose spider has ``open_session()`` imports it."""

"""Scrapy spiders, presets and politeness. They only extract."""

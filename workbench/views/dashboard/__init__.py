"""The served pages, built with Panel."""

"""Lists of stored rows, as changelists of Django's admin."""

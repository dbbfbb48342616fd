"""Each list's filters, and paging. The API and the admin both take them from here."""

"""PostgreSQL and Redis as private children, reached only through sockets in a private folder."""

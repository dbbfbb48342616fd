from django.contrib.auth.hashers import PBKDF2PasswordHasher


class QuickHasher(PBKDF2PasswordHasher):
    """Hashes that take no time to make, and that a real web process can still check."""

    iterations = 1

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "capacity_platform.settings")
django.setup()

from scripts.reference.pages import FOLDER, pages  # noqa: E402

for name, text in pages().items():
    (FOLDER / name).write_text(text, encoding="utf-8")

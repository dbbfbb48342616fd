from typing import Any

from django.db import migrations


def create_head(apps: Any, schema_editor: Any) -> None:
    apps.get_model("admission", "Head").objects.create()


class Migration(migrations.Migration):
    dependencies = [("admission", "0001_initial")]

    operations = [
        migrations.RunPython(create_head, migrations.RunPython.noop),
        # Room on each page lets these constantly rewritten rows stay where their indexes point.
        migrations.RunSQL("ALTER TABLE admission_cell SET (fillfactor = 50)", migrations.RunSQL.noop),
    ]

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("attention", "0001_initial")]

    operations = [
        migrations.RunSQL(
            "INSERT INTO attention_progress VALUES ('numbered', 0), ('dispatched', 0), ('items', 0);"
            " INSERT INTO attention_entry (event_id) SELECT id FROM audit_event",
            migrations.RunSQL.noop,
        )
    ]

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]
    operations = [migrations.RunSQL("INSERT INTO audit_revision VALUES (1, 0)", "DELETE FROM audit_revision")]

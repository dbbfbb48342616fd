from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("insights", "0004_gateway_counts")]

    operations = [
        migrations.AddField("flow", "retries", models.BigIntegerField(db_default=0)),
        migrations.AddField("flow", "modes", models.JSONField(null=True)),
        migrations.AddField("flow", "latencies", models.JSONField(null=True)),
    ]

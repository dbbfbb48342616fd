from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("admission", "0005_top_ups"),
    ]

    operations = [
        migrations.CreateModel(
            name="CheckedSum",
            fields=[
                ("key", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("identity", models.TextField(db_collation="C")),
                ("consumed", models.DecimalField(decimal_places=0, max_digits=100)),
                ("wallet", models.TextField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                ("identity", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("starts_at", models.BigIntegerField()),
                ("through_number", models.BigIntegerField()),
                ("through_top_up", models.BigIntegerField()),
                ("turn", models.BigIntegerField()),
            ],
        ),
        migrations.AddIndex(
            model_name="checkedsum",
            index=models.Index(fields=["identity"], name="checked_by_identity"),
        ),
    ]

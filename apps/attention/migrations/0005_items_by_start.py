from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("attention", "0004_check_ins"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="item",
            index=models.Index(fields=["since", "place"], name="item_by_start"),
        ),
    ]

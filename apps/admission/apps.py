from django.apps import AppConfig
from django.db.models.signals import pre_migrate

from apps.audit import progress


def _say_migrating(**_: object) -> None:
    progress.begin("Migrating")


class AdmissionConfig(AppConfig):
    name = "apps.admission"

    def ready(self) -> None:
        from apps.admission import top_ups
        from apps.admission.ledger import opening
        from apps.configuration.signals import about_to_apply

        pre_migrate.connect(_say_migrating, sender=self)
        about_to_apply.connect(top_ups.refuse_to_strand_money)
        about_to_apply.connect(opening.before_applying)

from django.apps import AppConfig


class AdmissionConfig(AppConfig):
    name = "apps.admission"

    def ready(self) -> None:
        from apps.admission import ledger
        from apps.configuration.signals import about_to_apply

        about_to_apply.connect(ledger.sum_ahead)

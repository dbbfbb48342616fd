"""The tests' stored objects. Where a rule or the audit trail has a say, they go through the write path.

`by` is the actor that makes one: the operator, unless a test names another.
"""

import factory
from django.contrib.auth.models import User
from factory.django import DjangoModelFactory

from apps.attention import items
from apps.attention.causes.resources import ResourceTrouble
from apps.attention.delivery import receivers
from apps.attention.findings import Finding
from apps.attention.models import Item, Receiver
from apps.audit.models import Event
from apps.configuration import changes, edits, models, raises
from apps.configuration.kinds import KINDS, kind_of
from apps.tenancy import identities, issuing, members
from apps.tenancy.actor import Actor, operator
from apps.tenancy.models import ApiKey, Tenant


class UserFactory(DjangoModelFactory):
    class Meta:
        model = User
        django_get_or_create = ["username"]

    class Params:
        superuser = factory.Trait(is_superuser=True, is_staff=True)

    username = factory.Sequence("someone-{}".format)
    password = factory.django.Password(None)


class PersonFactory(factory.Factory):
    """A user as an actor. Naming one again adds to what they hold. `grant` is (kind, id, role)."""

    class Meta:
        model = Actor

    username = UserFactory.username
    tenant = role = grant = None

    @classmethod
    def _create(cls, model_class, username, tenant, role, grant):
        user = UserFactory(username=username)
        if role:
            members.set_role(operator(), user, tenant, role)
        if grant:
            members.set_grant(operator(), user, KINDS[grant[0]].model.objects.get(id=grant[1]), grant[2])
        return identities.of_user(user)


class WrittenFactory(factory.Factory):
    by = factory.LazyFunction(operator)


class KeyFactory(WrittenFactory):
    """Takes a key's terms. The key has its `token`."""

    class Meta:
        model = ApiKey

    @classmethod
    def _create(cls, model_class, by, reason="", **terms):
        key, key.token = issuing.create(by, issuing.KeyTerms(**terms), reason=reason)
        return key


class KeyHolderFactory(KeyFactory):
    """A key as an actor."""

    @classmethod
    def _create(cls, model_class, **terms):
        return identities.of_key(super()._create(model_class, **terms).token)


class ObjectFactory(WrittenFactory):
    """Takes the keys of the configuration file."""

    id = factory.Sequence("object-{}".format)

    @classmethod
    def _create(cls, model_class, by, state="ACTIVE", **fields):
        changes.submit(by, [edits.create(kind_of(model_class), fields, state=state)])
        return model_class.objects.get(id=fields["id"])


TenantFactory = factory.make_factory(Tenant, FACTORY_CLASS=ObjectFactory)
UnitFactory = factory.make_factory(models.Unit, FACTORY_CLASS=ObjectFactory)
ResourceFactory = factory.make_factory(models.Resource, FACTORY_CLASS=ObjectFactory, type="API")
PoolFactory = factory.make_factory(models.Pool, FACTORY_CLASS=ObjectFactory)
CapabilityFactory = factory.make_factory(models.Capability, FACTORY_CLASS=ObjectFactory)
QuotaFactory = factory.make_factory(models.Quota, FACTORY_CLASS=ObjectFactory)
BudgetFactory = factory.make_factory(models.Budget, FACTORY_CLASS=ObjectFactory)


class RaiseRequestFactory(WrittenFactory):
    class Meta:
        model = models.RaiseRequest

    tenant, kind, id, limit, reason = "acme", "budget", "cap", "900", "Growth"

    @classmethod
    def _create(cls, model_class, by, tenant, reason, **wanted):
        return raises.request(by, tenant, raises.Raise(**wanted), reason=reason)


class ItemFactory(factory.Factory):
    """Takes a finding's fields. Reporting a cause again updates its item."""

    class Meta:
        model = Item

    cause, alert, severity, title, tenant = "test/a", "TEST", "WARNING", "Trouble", "acme"

    @classmethod
    def _create(cls, model_class, finding=None, **fields):
        finding = finding or Finding(**fields)
        items.report(finding)
        return Item.objects.get(cause=finding.cause, is_live=True)


class OutageFactory(ItemFactory):
    """The item of a resource, `object_id`, that is unavailable."""

    class Params:
        why = "circuit"

    alert, severity, title, kind = "RESOURCE_UNAVAILABLE", "CRITICAL", "%(id)s is unavailable", "resource"
    cause = factory.LazyAttribute(lambda item: f"resource/health/{item.object_id}")
    evidence = factory.LazyAttribute(
        lambda item: ResourceTrouble(id=item.object_id, why=item.why, field="maxConcurrency", limit=3)
    )


class WebhookFactory(WrittenFactory):
    class Meta:
        model = Receiver

    name, url, terms = "hook", "https://hooks.invalid/", receivers.WebhookTerms

    @classmethod
    def _create(cls, model_class, by, terms, **fields):
        return receivers.create(by, terms(**fields))


class ChannelFactory(WebhookFactory):
    """With `listener`, its messages go there."""

    class Params:
        listener = None

    name, terms = "chat", receivers.ChannelTerms
    url = factory.LazyAttribute(
        lambda channel: (
            f"json://127.0.0.1:{channel.listener.port}/" if channel.listener else "jsons://chat.invalid"
        )
    )


class EventFactory(DjangoModelFactory):
    class Meta:
        model = Event

    type, tenant, subject = "BUDGET_WARNING", "acme", "thing"
    data = factory.Dict({})

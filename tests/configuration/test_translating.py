import pytest
from django.utils import translation

from apps.configuration import shapes
from apps.configuration.translating import translated
from apps.kernel.model.problems import Problem
from apps.kernel.model.schema import Resource
from apps.kernel.model.values import MEANINGS


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"type": "nope"}, "Informe um destes: "),
        ({"capacity": {"maxConcurrency": -1}}, "Informe um número inteiro >= 0."),
        ({"adaptive": "maybe"}, "Esperava-se `bool"),
        ({"nam": "a"}, "Chave desconhecida: `nam`. A chave conhecida mais próxima é `name`."),
        ({"type": None}, "`type` é obrigatório."),
    ],
)
def test_a_bad_value_is_refused_in_the_readers_language(fields, said):
    with translation.override("pt-br"), pytest.raises(Problem) as refused:
        shapes.read({"id": "a", "type": "API"} | fields, Resource)
    assert refused.value.detail.startswith(said)


@pytest.mark.parametrize("meaning", MEANINGS.values())
def test_every_pattern_is_translated_and_english_stays(meaning):
    detail = f"Expected {meaning} (at most 5 characters)."
    assert translated(detail) == detail
    with translation.override("pt-br"):
        assert translated(detail).startswith("Informe")
        assert translated(detail).endswith("(no máximo 5 caracteres).")

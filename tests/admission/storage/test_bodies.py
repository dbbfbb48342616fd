import msgspec
from msgspec.structs import replace

from apps.admission.storage import bodies
from apps.kernel.model.admission import Admission, Mode
from tests.kernel.desk import request_of


def test_a_body_loses_only_the_defaults_at_its_end():
    plain = Admission(
        "id", "acme", request_of("api", references={"like": [0, None]}), "NORMAL", 1, 1, 1, 1, 1
    )
    changes = [{}, {"children": 10}, {"holder": "a,0,null"}, {"start_by": 100}, {"mode": Mode("low", "x")}]
    admissions = [replace(plain, **each) for each in changes]
    lines = bodies.of(admissions).split(b"\n")
    assert [msgspec.json.decode(each, type=Admission) for each in lines] == admissions
    assert [msgspec.json.decode(each)[-1] for each in lines] == [False, 10, "a,0,null", 100, ["low", "x"]]

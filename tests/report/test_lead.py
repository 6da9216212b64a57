"""The report's first screen. Its cases are made by editing a small real audit."""

import json
import re
from pathlib import Path

import pytest
from report.test_report import (
    ODD_NAMES,
    Page,
    around,
    audit_html,
    audit_without_decisions,
    large_audit,
    small_audit,
    with_failed_check,
)

from fairtwin import FairtwinError
from fairtwin.auditing.format import AttributeFindings
from fairtwin.auditing.gate import objections, verdict
from fairtwin.auditing.ruling import ruling
from fairtwin.cli.disparities import show_disparities
from fairtwin.report.lead.basis import FAULTS
from fairtwin.report.wording import visible

WORDS = {"pass": "Passes", "fail": "Fails", "inconclusive": "Inconclusive"}
STAND_IN = {"column": "approved", "measure": "agreement", "fidelity": around(0.91, 0.02)}


def first_screen(data, **gate):
    html = audit_html(data, **gate).split("<main>")[1].split("</section>")[0]
    return " ".join(re.sub("<[^>]*>", " ", re.sub("</?(bdi|code)>", "", html)).split())


def three_columns():
    """Six groups in each of the protected columns "sex", "race" and "creed"."""
    audits = []
    for name in ("sex", "race", "creed"):
        text = json.dumps(large_audit(6, 8)).replace('"band"', f'"{name}"').replace("level ", f"{name}_")
        data = json.loads(text)
        for place, row in enumerate(data["twins"]):
            row |= {"would_gain": around(0.05 * place, 0.01), "small": False}
        for place, row in enumerate(data["groups"]):
            row["is_benchmark"] = place == 0
        data["unknown"] = [{"columns": [name], "count": 0}]
        audits.append(data)
    whole = {key: [row for each in audits for row in each[key]] for key in ("groups", "unknown")}
    whole["reference"] = {name: level for each in audits for name, level in each["reference"].items()}
    whole["attributes"] = [{key: each[key] for key in AttributeFindings.__annotations__} for each in audits]
    return audits[0] | whole


@pytest.mark.parametrize("figure", ["rank_gap", "twin_gap", "flip_rate"])
def test_the_verdict_is_the_gates_and_comes_first(figure):
    seen = set()
    for data, limit in ((small_audit(), 0.01), (with_failed_check(small_audit()), 1), (small_audit(), 1)):
        seen.add(found := verdict(data, limit, figure))
        text = first_screen(data, limit=limit, figure=figure)
        assert f"another group. {WORDS[found]} at a limit of {limit:g} on the {figure.replace('_', ' ')}" in text
        assert ("This is not a pass." in text) == (found == "inconclusive")
        assert ("A pass holds only as far as the assumptions do" in text) == (found == "pass")
        reasons = ruling(data, limit, figure).reasons
        assert [f"{each.finding} {each.remedy}" for each in reasons] == objections(data, limit, figure)
    assert seen == set(WORDS)


def test_with_no_limit_it_says_which_one_it_took():
    data = small_audit()
    assert "Fails at the default limit of 0.05 on the rank gap" in first_screen(data)
    data["sensitivity"] = {"limit": 0.9, "verdict": "pass", "is_over": False, "is_decisive": True, "rows": []}
    assert "Passes at a limit of 0.9" in first_screen(data)
    assert "Fails at a limit of 0.1" in first_screen(data, limit=0.1)


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ({"limit": 5}, "can never fail"),
        ({"limit": float("nan")}, "0 or more"),
        ({"limit": "0.05"}, "0 or more"),
        ({"figure": "flip_rate"}, "Give a `limit`"),
        ({"limit": 0.1, "figure": "gap"}, "must be one of"),
    ],
)
def test_a_limit_that_would_pass_anything_is_refused(gate, message):
    with pytest.raises(FairtwinError, match=message):
        ruling(small_audit(), **gate)


def test_it_says_who_is_harmed_and_through_what_whichever_group_is_the_reference():
    data = small_audit()
    women = next(row for row in data["twins"] if row["group"] == {"sex": "female"})
    for is_swapped in (False, True):
        for part in data["paths"] + data["gaps"] if is_swapped else ():
            part |= {"group": part["reference"], "reference": part["group"], "estimate": -part["estimate"]}
            part |= {"low": -part["high"], "high": -part["low"]}
        text = first_screen(data)
        assert f"{women['would_gain']['estimate']:.1%} of “female” miss the favourable decision" in text
        assert re.search("Through “income” \\(\N{MINUS SIGN}.* mean score of “female” against “male”", text)
        assert "“age” is unaffected by the group; “occupation” is fair to use" in text


@pytest.mark.parametrize(
    ("is_high_good", "said"),
    [(True, "in mean score: “female” by"), (False, "in mean score: “male” by"), (None, "Nothing says which way")],
)
def test_harm_in_an_amount_follows_which_way_is_good(is_high_good, said):
    data = audit_without_decisions()
    data["model"]["higher_is_better"] = is_high_good
    assert said in first_screen(data)


def test_harm_is_sought_in_scores_and_in_real_groups_before_none_is_reported():
    data = small_audit()
    for row in data["twins"]:
        row["would_gain"] = around(0)
    assert "Worse off than their twins, in mean score: “female” by" in first_screen(data)
    for row in data["twins"]:
        row["shift"] = around(0, 0.01)
    assert "Among people alike in “age” and “occupation”, “female” is" in first_screen(data)
    for row in data["adjusted"]["groups"]:
        row["gap"] = row["gap"] and around(0, 0.2)
    text = first_screen(data)
    assert "No whole group is clearly worse off, which does not rule out harm." in text
    assert "Selection rate of people alike in “age” and “occupation”." in text


def test_a_raw_gap_is_not_said_to_be_among_people_who_are_alike():
    data = small_audit()
    data["withheld"], data["adjusted"]["columns"] = ["rank_gap"], []
    assert "Overall, “female” is" in (text := first_screen(data))
    assert "alike" not in text


def test_a_small_group_is_named_where_only_it_is_harmed():
    data = large_audit(6, 8)
    for row in data["twins"]:
        row |= {"would_gain": around(0), "shift": around(0, 0.01)}
    for row in data["adjusted"]["groups"]:
        row["gap"] = row["gap"] and around(0, 0.2)
    data["twins"][-1] |= {"small": True, "judged": False, "would_gain": around(0.4, 0.1)}
    assert "40.0% of “level 5” miss the favourable decision" in first_screen(data, limit=0.01)


def test_a_clear_route_is_not_called_the_chief_one_beside_a_larger_unsure_one():
    data = small_audit()
    data["order"]["open"] = ["income", "savings"]
    sizes = {"income": around(-0.2, 0.5), "savings": around(-0.05, 0.01)}
    for part in data["drivers"]:
        part |= sizes.get(part["through"], around(0))
    assert re.search("“savings”.*More may come through “income”", first_screen(data))


def test_the_worst_of_many_groups_is_called_harmed_only_beyond_what_chance_gives():
    def said(data, margin):
        for row in data["twins"]:
            row |= {"would_gain": around(0), "shift": around(0, 0.01), "small": False}
        for row in data["adjusted"]["groups"]:
            row["gap"] = row["gap"] and around(0, 0.2)
        data["twins"][0]["shift"] = around(0.1, margin)
        return "Worse off than their twins, in mean score:" in first_screen(data)

    assert said(small_audit(), 0.09)
    assert not said(large_audit(6, 8), 0.09)
    assert said(large_audit(6, 8), 0.07)


def test_a_gap_between_two_of_many_groups_is_not_lost_in_their_mean():
    data = large_audit(6, 8)
    pair = {"group": {"band": "level 1"}, "other": {"band": "level 4"}, "count": 200, "lower_bounds": {}}
    data["pairs"] = [pair | {"rank_gap": around(0.6, 0.02), "flip_rate": around(0.7, 0.02), "cut_offs": []}]
    assert "Between “level 1” and “level 4”, 70.0% of decisions differ." in first_screen(data)


def test_real_groups_say_who_is_harmed_where_the_twins_cannot():
    recorded, withheld = small_audit(), small_audit() | {"withheld": ["rank_gap"], "rank_gap": None, "twin_gap": None}
    recorded["model"]["stand_in"] = STAND_IN
    gap = next(abs(row["gap"]["estimate"]) for row in recorded["adjusted"]["groups"] if row["gap"])
    for data in (recorded, withheld):
        assert f"alike in “age” and “occupation”, “female” is {100 * gap:.1f} points below “male”" in first_screen(data)
    assert "a stand-in scored the twins" in first_screen(recorded)
    assert "Through Unknown" in first_screen(withheld)


def test_a_failed_check_is_under_what_it_rests_on_in_plain_words():
    data = with_failed_check(small_audit())
    data["checks"][0] |= {"name": "background", "columns": ["postcode"]}
    before, after = first_screen(data, limit=1).split("Rests on")
    assert "Inconclusive" in before
    assert "may mislead: “postcode” may be a proxy for the group" in after
    data["checks"][0]["bears_on_figures"] = False
    assert "may mislead" not in first_screen(data)


def test_every_check_that_can_fail_has_plain_words():
    released = Path(__file__).parent.parent.glob("stored/json-0.2.0/audit*.json")
    checks = [
        check
        for data in (small_audit(), *(json.loads(each.read_text()) for each in released))
        for check in data["checks"]
    ]
    assert {check["name"] for check in checks} - set(FAULTS) <= {"causal order"}  # which only ever warns


def test_a_pass_keeps_its_caveats_however_little_room_there_is():
    data = small_audit()
    data["model"]["name"] = "a long name " * 50
    data["twins"].append(data["twins"][0] | {"group": {"sex": "other"}, "judged": False, "small": True})
    data["checks"][0]["status"] = "warning"
    text = first_screen(data, limit=1)
    for said in ("Passes", "below four fifths", "1 group is too small to judge", "check warns", "Assumed:"):
        assert said in text


def test_three_columns_of_six_groups_fit_even_if_everything_is_wrong():
    data = three_columns()
    text = first_screen(data)
    assert len(text.split()) <= 180
    assert "Nor does it pass for “race” and “creed”." in text
    assert all(f"25.0% of “{name}_5”" in text for name in data["reference"])
    data["model"]["stand_in"] = STAND_IN
    data["where"] = {"condition": "age > 18", "left_out": 5, "rows": 605}
    data["checks"] = [data["checks"][0] | {"name": name, "status": "failed", "columns": ["a", "b"]} for name in FAULTS]
    text = first_screen(data)
    assert len(text.split()) < 200
    assert "may mislead: the twins disagree with the gaps between real groups; “a” or “b” may" in text
    assert f"{len(FAULTS) - 2} more." in text


@pytest.mark.parametrize("name", ODD_NAMES[:4])
def test_names_stay_text_in_the_first_screen(name):
    data = json.loads(json.dumps(audit_without_decisions()).replace('"female"', json.dumps(name)))
    data["model"]["amount"] = name
    page = Page(audit_html(data))
    assert f"in mean {name}: “{visible(name)}” by" in page.sections["verdict"]
    assert "script" not in page.tags


def test_the_terminal_keeps_each_protected_columns_tables_apart(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    show_disparities(three_columns())
    tables = [table.splitlines() for table in capsys.readouterr().out.strip().split("\n\n")]
    names = [name for name in ("sex", "race", "creed") for _ in range(2)]
    for name, start, (heading, _, *rows) in zip(names, ["By {}", "Against {}_0"] * 3, tables, strict=True):
        assert heading.startswith(start.format(name))
        assert {row.split("_")[0] for row in rows} == {name}

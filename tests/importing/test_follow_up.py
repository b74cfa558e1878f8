"""Survival columns, as files code them."""

import pytest
from helpers import column, rows

MATRIX = "gene a b c d\n G 10 20 30 40"
SURVIVAL = "SELECT patient, months, event FROM survival ORDER BY patient"
LEFT_OUT = "SELECT id, reason FROM exclusions ORDER BY id"


def table(times, statuses, header="patient,OS_MONTHS,OS_STATUS"):
    cells = zip("abcd", times, statuses, strict=False)
    return "\n".join([header, *(",".join(map(str, row)) for row in cells)])


@pytest.fixture
def load(lab):
    return lambda text, **options: lab.load(MATRIX, clinical=lab.write("c.csv", text), **options)


@pytest.mark.parametrize(
    ("no", "yes"),
    [
        (0, 1),
        (0.0, 1.0),
        ("0:LIVING", "1:DECEASED"),
        ("Alive", "Dead"),
        ("false", "TRUE"),
        ("No", "Yes"),
    ],
)
def test_status_codings(load, no, yes):
    assert rows(load(table([5, 6], [no, yes])), SURVIVAL) == [("a", 5, 0), ("b", 6, 1)]


def test_a_status_of_1_and_2_needs_the_event_value(load):
    with pytest.raises(ValueError, match="which of '1', '2' is the event.*--event-value"):
        load(table([5, 6], [1, 2]))
    assert rows(load(table([5, 6], [1, 2]), event_value=2), SURVIVAL) == [("a", 5, 0), ("b", 6, 1)]
    with pytest.raises(ValueError, match="--event-value '3' is not in"):
        load(table([5, 6], [1, 2]), event_value=3)


def test_a_column_called_censored_is_not_taken_for_events(load):
    text = table([5, 6], [1, 0], "patient,months,censored")
    with pytest.raises(ValueError, match="--event-value"):
        load(text, time="months", event="censored")
    con = load(text, time="months", event="censored", event_value=0)
    assert rows(con, SURVIVAL) == [("a", 5, 0), ("b", 6, 1)]


@pytest.mark.parametrize("blank", ["", "[Not Available]", "'--", "#N/A", "Unknown"])
@pytest.mark.parametrize("event_value", [(), "Alive"])
def test_a_blank_status_is_neither_a_death_nor_censored(load, blank, event_value):
    con = load(table([5, 6, 7, 8], ["Alive", "Dead", blank, "Dead"]), event_value=event_value)
    assert column(con, "SELECT patient FROM survival") == ["a", "b", "d"]
    assert rows(con, LEFT_OUT) == [("c", "no event status")]


@pytest.mark.parametrize(
    ("header", "times", "options"),
    [
        ("patient,OS_DAYS,OS_STATUS", [300, 400], {}),
        ("patient,OS_MONTHS,OS_STATUS", [300 / 30.4375, 400 / 30.4375], {}),
        ("patient,os years,os event", [300 / 365.25, 400 / 365.25], {}),
        ("patient,days,event", [300, 400], {}),
        ("patient,fu,died", [300, 400], {"time": "FU", "event": "died", "time_unit": "days"}),
        ("id,Follow-up (days),died", [300, 400], {"time": "Follow-up (days)", "event": "died"}),
    ],
)
def test_time_units_and_the_horizon(load, header, times, options):
    con = load(table(times, [1, 1], header), **options)
    assert column(con, "SELECT months FROM survival") == pytest.approx([9.856263, 13.141684])
    query = (
        "SELECT sum(events), sum(censored), max(months) FROM kaplan_meier('C', 'G', horizon := 12)"
    )
    assert rows(con, query) == [(1, 1, 12)]


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("patient,time,event", {}, "unit of column 'time' is not known. Give --time-unit"),
        ("patient,OS.time,OS", {}, "Give --time-unit"),
        ("patient,OS_MONTHS,OS_STATUS", {"time_unit": "days"}, "in months"),
        ("patient,t,e", {"time": "t"}, "give both --time and --event"),
        (
            "patient,t,e",
            {"time": "x", "event": "y"},
            "no sample or clinical table has a column 'x'",
        ),
        ("patient,t,e", {"time_unit": "eons"}, "--time-unit must be one of"),
    ],
)
def test_unclear_columns_name_their_option(load, header, options, message):
    with pytest.raises(ValueError, match=message):
        load(table([300, 400], [1, 1], header), **options)


def test_zero_stays_and_negative_or_missing_times_do_not(load):
    con = load(table([-12.2, 0, "[Not Available]", 5], [1] * 4))
    assert rows(con, SURVIVAL) == [("b", 0, 1), ("d", 5, 1)]
    assert rows(con, LEFT_OUT) == [("a", "negative follow-up time"), ("c", "no follow-up time")]


def test_a_time_that_is_not_a_number_is_an_error(load):
    with pytest.raises(
        ValueError, match=r"c.csv, line 3, column 'OS_MONTHS': '>60' is not a number"
    ):
        load(table([5, ">60"], [1, 0]))


def test_vital_status_with_two_times(load):
    con = load(
        "patient,vital_status,days_to_death,days_to_last_follow_up\n"
        "a,Dead,100,80\nb,Alive,,200\nc,Alive,50,40\nd,Dead,,70"
    )
    query = "SELECT patient, round(months * 30.4375, 6), event FROM survival"
    assert rows(con, query) == [("a", 100, 1), ("b", 200, 0)]
    assert rows(con, LEFT_OUT) == [("c", "contradictory follow-up"), ("d", "no follow-up time")]


def test_a_patients_rows_make_one_follow_up_if_they_agree(load):
    con = load("patient,OS_MONTHS,OS_STATUS\na,5,1\na,5,1\nb,,\nb,7,0\nc,3,1\nc,9,1\nd,1,1")
    assert rows(con, SURVIVAL) == [("a", 5, 1), ("b", 7, 0), ("d", 1, 1)]
    assert rows(con, LEFT_OUT) == [("c", "contradictory follow-up")]


def test_ten_tumors_leave_seven_with_three_reasons(lab):
    samples = [f"TCGA-AA-000{i}-01A" for i in range(1, 10)] + ["TCGA-AA-0001-01B"]
    times = ["1", "NA", "-3", *"456789"]
    con = lab.load(
        f"gene {' '.join(samples)}\n G {' '.join(map(str, range(50, 60)))}",
        clinical="patient OS_MONTHS OS_STATUS\n"
        + "".join(f"TCGA-AA-000{i} {time} 1\n" for i, time in enumerate(times, 1)),
    )
    assert column(con, "SELECT n FROM survival_scan") == [7]
    assert len(set(column(con, "SELECT reason FROM exclusions"))) == 3


def test_every_endpoint_is_kept_and_another_can_be_named(load):
    con = load(
        "patient,OS_MONTHS,OS_STATUS,PFS_MONTHS,PFS_STATUS,to relapse,relapsed\n"
        "a,9,0,4,1:PROGRESSION,2,y",
        endpoint="ttr",
        time="to relapse",
        event="relapsed",
        time_unit="years",
    )
    assert rows(con, "SELECT endpoint, months, event FROM survival") == [
        ("OS", 9, 0),
        ("PFS", 4, 1),
        ("TTR", 24, 1),
    ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("patient,rfs_m,vital_status\na,5,1", {"time": "rfs_m", "endpoint": "RFS"}, "give both"),
        ("patient,PFS_MONTHS,e\na,5,1", {"time": "PFS_MONTHS", "event": "e"}, "--endpoint PFS"),
        ("patient,months,survived\na,5,yes", {"time": "months", "event": "survived"}, "which of"),
        (table([5, 6], ["0:DECEASED", "1:LIVING"]), {}, "which of"),
        (
            table([5, 6], ["Recurred", "Progressed"], "patient,PFS_MONTHS,PFS_STATUS"),
            {"event_value": "Recurred"},
            "also has 'Progressed'",
        ),
        (table([5, 9999], [1, 0]), {}, "9999 months is over a hundred years"),
        ("patient,OS_5_year,e\na,5,1", {"time": "OS_5_year", "event": "e"}, "--time-unit"),
    ],
)
def test_columns_that_could_mislead_are_refused(load, text, options, message):
    with pytest.raises(ValueError, match=message):
        load(text, **options)


def test_an_event_value_is_for_one_endpoint_alone(lab, load):
    text = (
        "patient,OS_MONTHS,OS_STATUS,DSS_MONTHS,DSS_STATUS\na,5,other,5,other\nb,6,cancer,6,cancer"
    )
    con = load(text, event_value=["cancer", "other"])
    assert rows(con, "SELECT endpoint, event FROM survival") == [("OS", 1), ("OS", 1)]
    assert "DSS was not read" in str(lab.report)
    assert "OS from OS_MONTHS (months) and OS_STATUS" in str(lab.report)
    con = lab.load(clinical=lab.write("c.csv", text), endpoint="DSS", event_value="cancer")
    assert column(con, "SELECT event FROM survival") == [1, 1, 0, 1]


def test_an_age_in_years_is_not_a_follow_up(load):
    assert rows(load("patient,years,status\na,61,1"), SURVIVAL) == []

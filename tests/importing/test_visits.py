"""Follow-up that takes more than a time and a status: flags, visits, dates and durations."""

import pandas as pd
import pytest
from helpers import cli, column, rows

import comi_sql

MATRIX = "gene a b c d\n G 10 20 30 40"
SURVIVAL = "SELECT patient, months, event FROM survival ORDER BY ALL"
IN_DAYS = "SELECT patient, round(months * 30.4375, 4), event FROM survival ORDER BY ALL"
LEFT_OUT = "SELECT id, reason FROM exclusions WHERE reason <> 'not in the clinical data' ORDER BY 1"


@pytest.fixture
def load(lab):
    return lambda text, **options: lab.load(MATRIX, clinical=lab.write("c.csv", text), **options)


@pytest.mark.parametrize("options", [{}, {"time": "AVAL", "event": "CNSR"}])
def test_a_trials_table_has_a_row_for_each_endpoint_and_a_flag_for_censoring(load, options):
    con = load(
        "USUBJID,PARAMCD,AVAL,AVALU,CNSR\n"
        "a,OS,10,MONTHS,0\na,PFS,1,YEARS,2\nb,OS,20,MONTHS,1\nb,PFS,0.5,YEARS,0",
        **options,
    )
    assert rows(con, "SELECT endpoint, patient, months, event FROM survival ORDER BY ALL") == [
        ("OS", "a", 10, 1),
        ("OS", "b", 20, 0),
        ("PFS", "a", 12, 0),
        ("PFS", "b", 6, 1),
    ]


def test_rows_of_two_endpoints_are_not_taken_for_visits(load):
    con = load("patient,kind,months,event\na,Overall survival,9,0\na,PFS,4,1")
    query = "SELECT endpoint, months, event FROM survival ORDER BY ALL"
    assert rows(con, query) == [("OS", 9, 0), ("PFS", 4, 1)]


@pytest.mark.parametrize("name", ["Censored", "os.cen", "relapse free", "is_alive", "survival"])
def test_a_flag_that_may_mean_no_event_needs_the_event_value(load, name):
    text, options = f"patient,months,{name}\na,5,yes\nb,6,no", {"time": "months", "event": name}
    with pytest.raises(comi_sql.ComiError, match="which of 'no', 'yes' is the event"):
        load(text, **options)
    assert rows(load(text, **options, event_value="no"), SURVIVAL) == [("a", 5, 0), ("b", 6, 1)]


@pytest.mark.parametrize("event_value", [(), "DEAD WITH TUMOR"])
def test_each_endpoint_has_its_own_words(load, event_value):
    con = load(
        "patient,OS_MONTHS,OS_STATUS,DSS_MONTHS,DSS_STATUS\n"
        "a,10,DECEASED,10,DEAD WITH TUMOR\nb,20,DECEASED,20,ALIVE OR DEAD TUMOR FREE",
        event_value=event_value,
    )
    assert column(con, "SELECT event FROM survival ORDER BY endpoint, patient") == [1, 0, 1, 1]


def test_an_unknown_word_of_another_endpoint_names_both_options(load):
    with pytest.raises(comi_sql.ComiError, match="--endpoint DFS and --event-value"):
        load("patient,OS_MONTHS,OS_STATUS,DFS_MONTHS,DFS_STATUS\na,10,1,5,back")


def test_overall_survival_counts_every_death(lab, load):
    text = "patient,months,event\na,1,Dead\nb,2,Alive\nc,3,DOD\nd,4,Deceased"
    query = "SELECT event FROM survival ORDER BY patient"
    assert column(load(text, event_value="DOD"), query) == [1, 0, 1, 1]
    assert "'Dead', 'Deceased' also count as events" in str(lab.report)
    assert column(load(text, event_value="DOD", endpoint="DSS"), query) == [0, 0, 1, 0]
    assert "'Dead', 'Alive', 'Deceased' count as censored" in str(lab.report)


def test_visits_end_with_the_death_or_the_last_contact(load):
    con = load(
        "patient,months,status\na,9,dead\nb,12,alive\na,3,alive\nb,6,alive\nb,15,\n"
        "c,3,dead\nc,9,alive\nd,3,alive\nd,,dead"
    )
    assert rows(con, SURVIVAL) == [("a", 9, 1), ("b", 12, 0)]
    assert rows(con, LEFT_OUT) == [("c", "contradictory follow-up"), ("d", "no follow-up time")]


def test_a_relapse_is_the_first_one(load):
    con = load("patient,RFS_MONTHS,RFS_STATUS\na,3,0\na,6,1\na,9,0\na,12,1")
    assert rows(con, SURVIVAL) == [("a", 6, 1)]


def test_a_status_copied_to_every_visit_is_refused(load):
    with pytest.raises(comi_sql.ComiError, match="marks the event on every one"):
        load("patient,months,event\na,3,1\na,6,1\nb,3,1\nb,9,1\nc,3,0")


DATES = {"start": "from", "end": "to", "event": "dead"}


@pytest.mark.parametrize(
    "dates",
    [
        ("2020-01-02", "2020-03-01", "2021-01-13"),
        ("2020-01-02 00:00:00", "2020-03-01T08:30:00Z", "2021/1/13"),
        ("02/01/2020", "01/03/2020", "13/01/2021"),
        ("1/2/20", "3/1/20", "1/13/21"),
        ("02.01.2020", "01.03.2020", "13.01.2021"),
        ("02JAN2020", "1-Mar-20", '"January 13, 2021"'),
        ("20200102", "20200301", "20210113"),
        ("43832", "43891", "44209"),
    ],
)
def test_follow_up_from_dates(load, dates):
    text = "patient,from,to,dead\na,{0},{1},1\nb,{0},{2},0\nc,{2},{0},0\nd,,{1},1".format(*dates)
    con = load(text, **DATES)
    assert rows(con, IN_DAYS) == [("a", 59, 1), ("b", 377, 0)]
    assert rows(con, LEFT_OUT) == [("c", "negative follow-up time"), ("d", "no follow-up time")]


def test_dates_that_read_two_ways_need_their_order(lab, load):
    text = "patient,from,to,dead\na,01/02/2020,01/03/2020,1"
    with pytest.raises(comi_sql.ComiError, match="line 2, .* Give --date-order"):
        load(text, **DATES)
    assert rows(load(text, **DATES, date_order="mdy"), IN_DAYS) == [("a", 1, 1)]
    options = "--start from --end to --event dead --date-order dmy"
    cli("import", lab.study, "--cohort", "C", "--clinical", lab.folder / "c.csv", *options.split())
    assert rows(comi_sql.connect(lab.study), IN_DAYS) == [("a", 29, 1)]


@pytest.mark.parametrize(
    "options",
    [{}, {"start": "Date of diagnosis", "end": ["last_contact_date", "death_date"]}],
)
def test_a_date_of_death_beside_that_of_the_last_contact(load, options):
    con = load(
        "patient,Date of diagnosis,death_date,last_contact_date\n"
        "a,2020-01-01,2020-01-31,2020-01-11\nb,2020-01-01,,2020-01-11\nb,,,2020-01-21",
        **options,
    )
    assert rows(con, IN_DAYS) == [("a", 30, 1), ("b", 20, 0)]


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ("a,2020-01-01,2020-02-30,1", DATES, "column 'to': '2020-02-30' is not a date"),
        ("a,13/01/2020,02/13/2020,1", DATES, "is not a date like the others"),
        ("a,2020-01-01,2020-02-01,0\na,2020-01-05,2020-03-01,1", DATES, "several starts"),
        ("a,2020-01-01,2020-02-01,1", {"time": "to", "event": "dead"}, "holds dates.*--start"),
        ("a,2020-01-01,2020-02-01,1", {"start": "from", "end": "to"}, "give --event"),
        ("a,2020-01-01,2020-02-01,1", {"start": "from"}, "both --start and --end"),
        ("a,2020-01-01,2020-02-01,1", DATES | {"end": "until"}, "--end: no .* 'until'"),
    ],
)
def test_unclear_dates_are_refused(load, lines, options, message):
    with pytest.raises(comi_sql.ComiError, match=message):
        load(f"patient,from,to,dead\n{lines}", **options)


def test_a_duration_states_its_unit(lab):
    times = pd.to_timedelta([300, 12.5, None], unit="D")
    frame = pd.DataFrame({"patient": list("abc"), "time": times, "event": [1, 0, 1]})
    frame.to_csv(lab.folder / "c.csv")
    frame.to_parquet(lab.folder / "c.parquet")
    for source in (frame, lab.folder / "c.csv", lab.folder / "c.parquet"):
        con = lab.load(MATRIX, clinical=source)
        assert rows(con, IN_DAYS) == [("a", 300, 1), ("b", 12.5, 0)]
        assert column(con, "SELECT time FROM patients ORDER BY patient") == [300, 12.5, None, None]

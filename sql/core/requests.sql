-- From an analysis's arguments to the genes that it scans.
--
-- The body of an analysis never names its parameters. It has _requests: the name of a table with a
-- row for each cohort that is asked for, and the resolver's key for it in the column request_key.
--
-- Private names start with _comi_. Their parameters and CTEs start with _, so that they never
-- capture a name in a subquery that the user passed as an argument.

-- One field of a list of structs. An aggregate gathers one such list, because two calls of
-- list() need not see the rows in the same order.
CREATE MACRO _comi_field(_list, _name) AS
list_transform(_list, lambda _row: struct_extract(_row, _name));

-- An aggregate's result, unless the query gives it too many rows. _column is any of its inputs.
CREATE MACRO _comi_gathered(_name, _column, _result) AS
[_result][1 + 0 * count(
    _comi_tally(_name, _comi_study() || '/' || current_query_id(), _column::DOUBLE)
)];

-- One row per cohort and design of a kind. A cohort that lacks the data has none, or is an error.
CREATE MACRO _comi_designs(_requests, _kind) AS TABLE
SELECT
    a.cohort,
    a.request_key,
    unnest(_comi_resolve(a.request_key, _kind), max_depth := 2)
FROM query_table(_requests) AS a;

-- One row per design and gene that may be in its universe, as a scan's UDF takes it. The join tells
-- DuckDB which files and row groups to read.
CREATE MACRO _comi_genes(_requests, _kind) AS TABLE
SELECT
    d.cohort,
    d.request_key,
    d.variant,
    v.gene,
    {
        'design': d.design, 'packed': v.packed, 'checksum': v.checksum, 'reach': v.reach,
        'is_coding': v.is_coding
    } AS stored
FROM _comi_every_values AS v
JOIN _comi_designs(_requests, _kind) AS d
    ON v.file = d.file AND v.reach >= d.min_n_expressed AND v.is_coding >= d.must_code;

-- One row per design and other gene, with why it is not scanned. Its values are not read.
CREATE MACRO _comi_unread(_requests, _kind) AS TABLE
SELECT
    d.cohort,
    d.variant,
    v.gene,
    CASE WHEN v.is_coding < d.must_code THEN 'not_coding' ELSE d.filtered_status END AS status
FROM _comi_every_values AS v
JOIN _comi_designs(_requests, _kind) AS d ON v.file = d.file
WHERE v.reach < d.min_n_expressed OR v.is_coding < d.must_code;

-- The named table's rows, and one of NULLs for each gene that was not scanned.
CREATE MACRO _comi_completed(_scanned, _requests, _kind) AS TABLE
FROM query_table(_scanned)
UNION ALL BY NAME
SELECT u.* EXCLUDE (variant)
FROM _comi_unread(_requests, _kind) AS u;

-- One row per cohort, with the list of a design's samples. Unnest it beside a list of their values.
CREATE MACRO _comi_samples(_requests, _kind) AS TABLE
SELECT
    a.cohort,
    _comi_samples_of(a.request_key, _kind) AS samples
FROM query_table(_requests) AS a;

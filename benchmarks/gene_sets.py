"""GSEA and ssGSEA on BRCA with Reactome, beside their peers, which are warm and in memory."""

import blitzgsea
import gseapy
import numpy as np
from harness import Row, comi_sql_command, connect, query, seconds, timed

import comi_sql

_RANKING = (
    "SELECT gene, moderated_t AS score FROM differential_expression('BRCA') WHERE status = 'ok'"
)
_GSEA = "FROM gsea('BRCA', ARRAY(SELECT {{'gene': gene, 'score': score}} FROM ({})))"
_SCORES = "FROM gene_set_scores('BRCA')"
_PEERS_SAMPLES = 60


def rows(data, study):
    comi_sql.annotate(study, data / "annotation/reactome_2025-01.symbols.gmt", replace=True)
    con = connect(study)
    con.execute(f"CREATE TABLE ranking AS {_RANKING} ORDER BY score DESC")
    ranking, ours = con.table("ranking").df(), con.sql(_GSEA.format("FROM ranking")).df()
    members = "SELECT gene_set, list(DISTINCT gene) FROM gene_set_members JOIN ranking USING (gene)"
    sets = dict(con.sql(f"{members} WHERE cohort = 'BRCA' GROUP BY ALL").fetchall())
    sets, sizes = {name: sets[name] for name in ours["gene_set"]}, {"min_size": 10, "max_size": 500}

    def multilevel():
        options = {"method": "multilevel", "threads": 2, **sizes}
        return gseapy.prerank(ranking, sets, **options).res2d.set_index("Term")["ES"]

    def blitz():
        return blitzgsea.gsea(ranking.copy(), sets, processes=2, signature_cache=False, **sizes)

    (own,) = seconds(query(con, _GSEA.format("FROM ranking")))
    theirs, scores = timed(multilevel)
    agreeing = np.isclose(ours["es"], scores[ours["gene_set"]].astype(float), atol=1e-4).mean()
    memory = _memory(study, _GSEA.format(_RANKING))
    yield _row("`gsea`", "gseapy, multilevel", len(sets), agreeing, own, theirs, 10, memory)
    yield _row("`gsea`", "blitzgsea", len(sets), None, own, timed(blitz)[0], 10, memory)

    values = comi_sql.matrix(con, "BRCA", ranking["gene"].tolist())
    values = values.to_pandas().set_index("gene")
    some = values.iloc[:, :_PEERS_SAMPLES]
    theirs = timed(lambda: gseapy.ssgsea(some, sets, threads=2, **sizes))[0]
    (own,), peer = seconds(query(con, _SCORES)), f"gseapy, on {_PEERS_SAMPLES} samples"
    theirs *= values.shape[1] / _PEERS_SAMPLES
    yield _row("ssGSEA", peer, len(sets), None, own, theirs, 100, _memory(study, _SCORES))


def _memory(study, sql):
    return comi_sql_command("sql", study, sql, "--output", study.parent / "sets.parquet")[1]


def _row(job, peer, sets, agreeing, ours, theirs, target, memory):
    cells = {
        "Job": job,
        "Peer": peer,
        "Sets": f"{sets:,}",
        "Agree": "" if agreeing is None else f"{agreeing:.1%}",
        "Ours (s)": f"{ours:.2f}",
        "Peer (s)": f"{theirs:.1f}",
        "Speed-up": f"{theirs / ours:.1f}",
        "Our peak (GB)": f"{memory:.2f}",
        "Target": f"{target}, and under 1 GB",
    }
    is_met = theirs / ours >= target and memory < 1
    return Row(cells, is_met and (agreeing is None or agreeing > 0.99))

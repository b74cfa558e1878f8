"""Fetching, against a loopback server that stands in for the Xena hubs."""

import gzip
import socket
import ssl
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pytest
from helpers import cli, rows

import comi_sql
from comi_sql.importing.download import download
from comi_sql.importing.fetch import fetch

SAMPLES = "TCGA-AA-0001-01\tTCGA-AA-0001-11"
MATRIX = "/TCGA-LIHC.star_fpkm.tsv.gz"
FILES = {
    "/TCGA.LIHC.sampleMap/HiSeqV2.gz": f"sample\t{SAMPLES}\nXIST\t5\t2\n",
    "/TCGA.LIHC.sampleMap/LIHC_clinicalMatrix": "sampleID\tgender\tvital_status\tdays_to_death\t"
    "days_to_last_followup\nTCGA-AA-0001-01\tFEMALE\tLIVING\t\t100\n",
    "/survival/LIHC_survival.txt": "sample\t_PATIENT\tOS\tOS.time\nTCGA-AA-0001-01\tTCGA-AA-0001\t1\t487\n",
    "/TCGA-LIHC.star_counts.tsv.gz": f"Ensembl_ID\t{SAMPLES}\nENSG00000229807.12\t5\t5\n",
    MATRIX: f"Ensembl_ID\t{SAMPLES}\nENSG00000229807.12\t5\t2\n",
    "/TCGA-LIHC.clinical.tsv.gz": "sample\tsubmitter_id\tgender.demographic\nTCGA-AA-0001-01A\tTCGA-AA-0001\tfemale\n",
    "/TCGA-LIHC.survival.tsv.gz": "sample\tOS.time\tOS\t_PATIENT\nTCGA-AA-0001-01A\t487.0\t1\tTCGA-AA-0001\n",
    "/mc3/LIHC_mc3.txt.gz": "sample\tgene\teffect\nTCGA-AA-0001-01\tTP53\tMissense_Mutation\n",
    "/TCGA.LIHC.sampleMap/RPPA.gz": f"sample\t{SAMPLES}\np53\t0.5\t0.25\n",
    "/TCGA.LIHC.sampleMap/Gistic2_CopyNumber_Gistic2_all_thresholded.by_genes.gz": "Gene Symbol\t"
    "TCGA-AA-0001-01\nTP53\t-1\n",
    "/probeMap/hugo_gencode_good_hg19_V24lift37_probemap": "#id\tgene\tchrom\nXIST\tXIST\tchrX\n",
    "/gencode.v36.annotation.gtf.gene.probemap": "id\tgene\tchrom\nENSG00000229807.12\tXIST\tchrX\n",
}


class Hub(BaseHTTPRequestHandler):
    """Answers each request for a path with the next of its faults, and then properly."""

    def do_GET(self):
        self.server.requests.append(self.path)
        faults = self.server.faults[self.path]
        fault = faults.pop(0) if faults else None
        path = self.path.removeprefix("/moved")
        if isinstance(fault, int) or path not in FILES:
            self.send_response(fault or 404)
            self.send_header("Location", f"/moved{path}")
            self.end_headers()
            return
        body = (
            gzip.compress(FILES[path].encode(), mtime=0)
            if path.endswith(".gz")
            else FILES[path].encode()
        )
        body = b"<html>Sign in</html>" if fault == "page" else body
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("ETag", '"1"')
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
            body = body[start:]
        if fault != "cut, of no stated length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:-9] if fault and fault.startswith("cut") else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setattr("comi_sql.importing.download._WAITS", (0, 0))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.starts, server.faults = [], [], defaultdict(list)
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def run(lab, hub, projects=("TCGA-LIHC",), **options):
    return list(fetch(lab.study, projects, mirror=hub.url, cache=lab.folder / "cache", **options))


def check(lab, unit="fpkm"):
    query = """SELECT cohort, unit, gene, chromosome, "values", sex, months, event
        FROM cohorts NATURAL JOIN genes NATURAL JOIN gene_vectors NATURAL JOIN patients NATURAL JOIN survival"""
    assert rows(comi_sql.connect(lab.study), query) == [
        ("TCGA-LIHC", unit, "XIST", "X", [31, 3], "Female", pytest.approx(16), 1)
    ]


@pytest.mark.parametrize(("source", "unit"), [("legacy", "rsem"), ("gdc", "fpkm")])
def test_both_sources(lab, hub, source, unit):
    options = "--source", source, "--mirror", f"{hub.url}/", "--cache", lab.folder / "cache"
    done = cli("fetch", lab.study, "tcga-lihc", *options)
    assert "1 tumor, 1 normal" in done.stdout
    assert "Downloading" in done.stderr
    check(lab, unit)


def test_further_assays_are_fetched_for_a_cohort_that_lacks_them(lab, hub):
    run(lab, hub, assays=["mutation"])
    assert len(run(lab, hub, assays=["mutation,protein", "cna"])) == 2
    assert dict(rows(comi_sql.connect(lab.study), "SELECT assay, unit FROM assays")) == {
        "expression": "fpkm",
        "mutation": "mutant",
        "copy_number": "steps",
        "protein": "as-given",
    }


def test_counts_are_fetched_as_they_were_measured(lab, hub):
    run(lab, hub, source="gdc-counts", reference_genes=["XIST"])
    assert rows(comi_sql.connect(lab.study), "SELECT unit FROM cohorts") == [("counts",)]
    assert "/TCGA-LIHC.star_counts.tsv.gz" in hub.requests


def test_a_joined_cohort_comes_from_the_hub_that_has_it(lab, hub):
    with pytest.raises(comi_sql.ComiError, match="TCGA.GBMLGG.sampleMap"):
        run(lab, hub, ["GBMLGG"])


def test_a_second_run_skips_the_cohort_and_replace_uses_the_cache(lab, hub):
    assert [len(run(lab, hub)), len(run(lab, hub)), len(run(lab, hub, replace=True))] == [1, 0, 1]
    assert len(hub.requests) == 4


@pytest.mark.parametrize("faults", [[302], [500, 503], ["cut"], ["cut, of no stated length"]])
def test_redirects_and_passing_faults_are_overcome(lab, hub, faults):
    hub.faults[MATRIX] += faults
    run(lab, hub)
    check(lab)


@pytest.mark.parametrize(
    ("fault", "tries", "message"),
    [
        (403, 1, "star_fpkm.tsv.gz.*403"),
        (404, 1, "star_fpkm.tsv.gz.*404"),
        (500, 3, "answered 500"),
        ("cut", 3, "cut off"),
        ("page", 1, "a web page"),
    ],
)
def test_lasting_faults_leave_no_file_and_no_study(lab, hub, fault, tries, message):
    hub.faults[MATRIX] += [fault] * tries
    with pytest.raises(comi_sql.ComiError, match=message):
        run(lab, hub)
    assert hub.requests.count(MATRIX) == tries
    assert not lab.study.exists()
    assert list(lab.folder.rglob("*star_fpkm*")) == []
    run(lab, hub)
    check(lab)


def test_a_missing_file_stops_no_other_project_or_assay(lab, hub, capsys):
    hub.faults["/TCGA.LIHC.sampleMap/RPPA.gz"] += [404]
    with pytest.raises(comi_sql.ComiError, match="NOPE"):
        run(lab, hub, ["TCGA-NOPE", "TCGA-LIHC"], assays=["protein,cna"])
    check(lab)
    assert "Xena has no protein for TCGA-LIHC" in capsys.readouterr().err
    assert len(rows(comi_sql.connect(lab.study), "FROM assays")) == 2


def test_the_gdcs_mutations_go_before_mc3s(lab, hub, monkeypatch):
    calls = "sample\tgene\teffect\nTCGA-AA-0001-01A\tKRAS\tmissense_variant\n"
    monkeypatch.setitem(FILES, "/TCGA-LIHC.somaticmutation_wxs.tsv.gz", calls)
    run(lab, hub, assays=["mutation"])
    assert rows(comi_sql.connect(lab.study), "SELECT gene FROM mutations") == [("KRAS",)]


def test_a_cut_download_goes_on_where_it_stopped(lab, hub, monkeypatch):
    monkeypatch.setattr("comi_sql.importing.download._CHUNK", 8)
    hub.faults[MATRIX] += ["cut"]
    run(lab, hub)
    check(lab)
    assert hub.starts[-1] > 0


def test_a_dropped_handshake_is_tried_again_and_a_bad_certificate_is_not(lab, hub, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:

        def drop():
            for _ in range(3):
                with server.accept()[0] as client:
                    client.recv(10_000)

        dropping = threading.Thread(target=drop, daemon=True)
        dropping.start()
        with pytest.raises(comi_sql.ComiError, match="secure connection broke off"):
            download(f"https://127.0.0.1:{server.getsockname()[1]}/a", lab.folder)
        dropping.join(5)
        assert not dropping.is_alive()
    monkeypatch.setattr(
        "ssl.SSLContext.wrap_socket", mock.Mock(side_effect=ssl.SSLCertVerificationError)
    )
    with pytest.raises(comi_sql.ComiError, match="certificate was not accepted"):
        download(hub.url.replace("http", "https") + "/a", lab.folder)
    assert ssl.SSLContext.wrap_socket.call_count == 1


@pytest.mark.parametrize(("projects", "source"), [(["../x"], "gdc"), (["TCGA-LIHC"], "new")])
def test_wrong_names_are_refused_before_any_request(lab, hub, projects, source):
    with pytest.raises(comi_sql.ComiError):
        run(lab, hub, projects, source=source)
    assert hub.requests == []

"""The report, the gene page, and the panels that they and the explorer are made of."""

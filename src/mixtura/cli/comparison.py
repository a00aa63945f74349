"""`--compare`: the clusters against a column that is not fitted."""

import numpy as np

from mixtura.cli.job import Job
from mixtura.data.block import Block
from mixtura.data.weights import Weighting
from mixtura.estimators.clusters import Answers, ClusterFit, answers
from mixtura.files.scan import Scan
from mixtura.report import summary
from mixtura.report.comparison import adjusted_rand_index, comparison


class Comparison:
    """Counts the rows by cluster and class while they are labelled."""

    def __init__(self, name: str, fitted: ClusterFit, scan: Scan, weighting: Weighting) -> None:
        self.rows_per_weight = weighting.size / weighting.total_weight
        fit = fitted.clustering()
        self.name, self.clusters = name, list(map(fit.label, range(len(fit.shares))))
        self.classes = [summary.level_name(level) for level in scan.role_levels("compare")[0]]
        self.counts = np.zeros((len(self.clusters), len(self.classes)))

    def answers(self, fitted: ClusterFit, rows: Block) -> Answers:
        found, classes = answers(fitted, rows), rows.extras["compare"]
        seen = ~np.isnan(classes)
        cells = found["cluster"][seen], classes[seen].astype(np.intp)  # −1 is the last row
        np.add.at(self.counts, cells, rows.counts()[seen] * self.rows_per_weight)
        return found

    def conclude(self, job: Job) -> list[summary.Block]:
        job.facts["comparison"] = {
            "clusters": self.clusters,
            "classes": self.classes,
            "counts": self.counts,
            "adjusted_rand_index": adjusted_rand_index(self.counts),
        }
        return comparison(self.name, self.classes, self.clusters, self.counts)

"""Wrong answers close to each exercise's right one, by lesson and then in the exercises' order.

A pair replaces text in the right answer, and a string is a further line of it.
"""

NEAR = {
    1: [
        [
            ("np.linalg.inv(V)", "np.diag(1 / np.diag(V))"),
            ("np.linalg.inv(V)", "np.linalg.inv(prior.V)"),
            ("np.linalg.inv(V)", "0"),
            ("X.T @ X", "X.T @ X / 4**2"),
            ("np.linalg.inv(np.linalg.inv(V) + X.T @ X)", "belief.V"),
        ],
        [("-15", "0"), ("-15", "15")],
        ["limit += 0.01", "limit **= 2", "limit = belief.predictive([1, 10]).std()"],
    ],
    2: [
        [
            ("moved @ P_0 @ moved", "moved @ V_0 @ moved"),
            ("moved @ P_0 @ moved", "moved @ P_n @ moved"),
            ("moved @ P_0 @ moved", "S - residuals @ residuals"),
            ("return residuals @ residuals, moved @ P_0 @ moved", "return S / 2, S / 2"),
        ],
        [("-n / 2", "-(n + p) / 2"), ("2 * sigma**2)\n", "2 * sigma)\n"), ("[1] - ", "[1] + ")],
        [
            ("belief = belief.update", "belief.update"),
            ("belief = belief.update", "belief = prior.update"),
            ("return total", "return total / len(y)"),
            ("return total", "return log_evidence"),
        ],
    ],
    3: [
        ["coverage = 0.910", "coverage = 0.908", ("t(7)", "t(8)")],
        ["rows_needed += 1", "rows_needed -= 1", "rows_needed += 0.5"],
        [("1 + row", "row"), ("alpha - 1", "alpha + 1"), ("belief.V @ row", "row")],
    ],
    4: [
        ["fall = 2.32", "fall = -fall", "fall = 1"],
        [("g / (1 + g)", "1 - 1 / g"), ("g / (1 + g)", "g / (15 + g)")],
        ["elpd_fall = 1", "elpd_fall = -1"],
    ],
    5: [
        [("y[~rich].std()", "y.std()"), ("y[~rich].std()", "len(y)")],
        ["share_inside += 1 / 118", "share_inside *= 118 / 117", ("[~rich]", "[rich]")],
        ["best_power = 0.8", "best_power = 1.6"],
    ],
    6: [
        [("2 + 9", "2 + 8"), ("3 + 3", "3 + 2")],
        [("/ (nu + len(y))", "/ (nu + len(y) - 1)"), ("nu * s2 + S", "nu * s2 + S / 2")],
    ],
    7: [
        [("P @ m + ", ""), ("X.T @ y / sigma2", "X.T @ y")],
        [("n / 2", "(n - 1) / 2"), ("scale=beta + ", "scale=")],
        [
            ("P @ m + ", ""),
            ("alpha + n / 2", "alpha + (n + p) / 2"),
            ("(beta + residuals", "(residuals"),
        ],
        [("(n + p) / 2", "(n + p - 1) / 2"), ("np.sqrt(sigma2) * root", "root")],
    ],
    8: [
        [("mu / tau**2", "0"), ("tau**2", "tau"), ("mu / tau**2", "effect.mean() / tau**2")],
        ["chance += 0.001", "chance -= 0.001", "chance = 1 - chance"],
        ["school_a += 0.01", "school_a -= 0.01"],
    ],
    9: [
        ["penalty *= 1.01", "penalty = 1 / penalty"],
        [("len(y)", "(len(y) - 1)"), "smallest_penalty /= 2"],
        [(".V @ basis.T)", ".V @ basis.T) - 1"), ("prior_with(ratio)", "prior_with(best)")],
    ],
    10: [
        [("np.sqrt(1 / a + 1 / b)", "1 / a + 1 / b"), ("np.log(a / b)", "np.log(a / (a + b))")],
        [(", weights=weights", ""), ("weights=weights", "weights=weights**2")],
        ["light_tailed_error += 0.01", (' / exact["sd"]', ""), (".max()", ".mean()")],
    ],
}


def near_answers(lesson, exercise, right):
    """Return the source of each wrong answer, given the right one's. `exercise` counts from 0."""
    changes = NEAR[lesson][exercise]
    sources = [right + each if isinstance(each, str) else right.replace(*each) for each in changes]
    assert right not in sources
    return sources

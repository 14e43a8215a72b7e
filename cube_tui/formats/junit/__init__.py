"""JUnit XML: a test is an episode with a verdict and no score. One test can be several `testcase` elements."""

from cube_tui.formats.junit.reader import SCORE_EXPORT, JunitReader

__all__ = ["SCORE_EXPORT", "JunitReader"]

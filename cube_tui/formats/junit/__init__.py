"""JUnit XML: a test is an episode with a verdict and no score. One test can be several `testcase` elements."""

from cube_tui.formats.junit.reader import JunitReader

__all__ = ["JunitReader"]

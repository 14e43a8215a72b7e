"""This package reads JUnit XML.

A test is an episode with a verdict and no score. One test can have several `testcase` elements.
"""

from cube_tui.formats.junit.reader import JunitReader

__all__ = ["JunitReader"]

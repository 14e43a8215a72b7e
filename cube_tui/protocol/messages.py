"""What crosses a pipe: a greeting, then numbered requests and answers of every kind."""

from msgspec import Struct

from cube_tui.annotations import messages as reviewing
from cube_tui.compare import messages as comparing
from cube_tui.protocol import answers, hosts, requests
from cube_tui.search import messages as searching

AnyRequest = (
    requests.ListEpisodes
    | requests.GroupEpisodes
    | requests.CountFindings
    | requests.ListRuns
    | requests.ChartTrends
    | requests.ListActivity
    | requests.ListFields
    | requests.ListNotices
    | requests.GetRow
    | requests.NextFailure
    | requests.BestPass
    | requests.OpenEpisode
    | requests.OpenFile
    | requests.ReadOutput
    | requests.LookAt
    | requests.WatchPaths
    | requests.AddRubric
    | requests.PinBaseline
    | requests.Freeze
    | searching.SearchRequest
    | reviewing.Annotate
    | reviewing.CheckAgreement
    | reviewing.TakeFingerprints
    | comparing.Compare
    | hosts.AwaitHosts
    | hosts.Reconnect
    | hosts.FindSuites
    | hosts.StartSuite
    | hosts.OrderSuite
    | hosts.ReadSuite
)
AnyAnswer = (
    answers.Refused
    | answers.Done
    | answers.Window
    | answers.Groups
    | answers.Findings
    | answers.Runs
    | answers.Trends
    | answers.Activity
    | answers.Fields
    | answers.Notices
    | answers.FoundRow
    | answers.Opened
    | answers.OpenedFile
    | answers.RunOutput
    | answers.StateUpdate
    | answers.Crashed
    | searching.SearchAnswer
    | reviewing.Annotated
    | reviewing.Agreement
    | reviewing.Fingerprints
    | comparing.Comparison
    | comparing.Leaderboard
    | hosts.HostStates
    | hosts.SuiteNames
    | hosts.SuiteResult
)


class Greeting(Struct):
    """All that two versions can be sure to have in common."""

    version: int


class Hello(Greeting):
    """The first message down a pipe."""

    sources: requests.Sources


class Asked(Struct, array_like=True):
    number: int
    request: AnyRequest


class Numbered(Struct, array_like=True):
    number: int  # of the request; 0 for what was not asked for


class Answered(Numbered, array_like=True):
    answer: AnyAnswer

from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Order(_message.Message):
    __slots__ = ("offer", "start", "abort")
    OFFER_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    ABORT_FIELD_NUMBER: _ClassVar[int]
    offer: Offer
    start: Start
    abort: Abort
    def __init__(self, offer: _Optional[_Union[Offer, _Mapping]] = ..., start: _Optional[_Union[Start, _Mapping]] = ..., abort: _Optional[_Union[Abort, _Mapping]] = ...) -> None: ...

class Offer(_message.Message):
    __slots__ = ("version", "roster_fingerprint", "job_id", "job_json", "dry_run")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ROSTER_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    JOB_JSON_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    version: int
    roster_fingerprint: str
    job_id: str
    job_json: str
    dry_run: bool
    def __init__(self, version: _Optional[int] = ..., roster_fingerprint: _Optional[str] = ..., job_id: _Optional[str] = ..., job_json: _Optional[str] = ..., dry_run: _Optional[bool] = ...) -> None: ...

class Start(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Abort(_message.Message):
    __slots__ = ("cause",)
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    cause: str
    def __init__(self, cause: _Optional[str] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("accepted", "phase", "finished", "stopped")
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    STOPPED_FIELD_NUMBER: _ClassVar[int]
    accepted: Accepted
    phase: str
    finished: Finished
    stopped: Stopped
    def __init__(self, accepted: _Optional[_Union[Accepted, _Mapping]] = ..., phase: _Optional[str] = ..., finished: _Optional[_Union[Finished, _Mapping]] = ..., stopped: _Optional[_Union[Stopped, _Mapping]] = ...) -> None: ...

class Accepted(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Finished(_message.Message):
    __slots__ = ("published_json", "traffic")
    PUBLISHED_JSON_FIELD_NUMBER: _ClassVar[int]
    TRAFFIC_FIELD_NUMBER: _ClassVar[int]
    published_json: str
    traffic: Traffic
    def __init__(self, published_json: _Optional[str] = ..., traffic: _Optional[_Union[Traffic, _Mapping]] = ...) -> None: ...

class Traffic(_message.Message):
    __slots__ = ("bytes_by_phase", "rounds")
    class BytesByPhaseEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    BYTES_BY_PHASE_FIELD_NUMBER: _ClassVar[int]
    ROUNDS_FIELD_NUMBER: _ClassVar[int]
    bytes_by_phase: _containers.ScalarMap[str, int]
    rounds: int
    def __init__(self, bytes_by_phase: _Optional[_Mapping[str, int]] = ..., rounds: _Optional[int] = ...) -> None: ...

class Stopped(_message.Message):
    __slots__ = ("code", "message", "hint", "budget")
    class Code(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        PRIVATE: _ClassVar[Stopped.Code]
        BAD_INPUT: _ClassVar[Stopped.Code]
        REFUSED: _ClassVar[Stopped.Code]
        MEMBER_FAILED: _ClassVar[Stopped.Code]
        ABORTED: _ClassVar[Stopped.Code]
        BAD_TABLE: _ClassVar[Stopped.Code]
    PRIVATE: Stopped.Code
    BAD_INPUT: Stopped.Code
    REFUSED: Stopped.Code
    MEMBER_FAILED: Stopped.Code
    ABORTED: Stopped.Code
    BAD_TABLE: Stopped.Code
    class Budget(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNTOUCHED: _ClassVar[Stopped.Budget]
        AGREED: _ClassVar[Stopped.Budget]
        SPENT: _ClassVar[Stopped.Budget]
    UNTOUCHED: Stopped.Budget
    AGREED: Stopped.Budget
    SPENT: Stopped.Budget
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    HINT_FIELD_NUMBER: _ClassVar[int]
    BUDGET_FIELD_NUMBER: _ClassVar[int]
    code: Stopped.Code
    message: str
    hint: str
    budget: Stopped.Budget
    def __init__(self, code: _Optional[_Union[Stopped.Code, str]] = ..., message: _Optional[str] = ..., hint: _Optional[str] = ..., budget: _Optional[_Union[Stopped.Budget, str]] = ...) -> None: ...

class CheckRequest(_message.Message):
    __slots__ = ("onward",)
    ONWARD_FIELD_NUMBER: _ClassVar[int]
    onward: bool
    def __init__(self, onward: _Optional[bool] = ...) -> None: ...

class CheckReply(_message.Message):
    __slots__ = ("version", "roster_fingerprint", "reaches")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ROSTER_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    REACHES_FIELD_NUMBER: _ClassVar[int]
    version: int
    roster_fingerprint: str
    reaches: _containers.RepeatedCompositeFieldContainer[Reach]
    def __init__(self, version: _Optional[int] = ..., roster_fingerprint: _Optional[str] = ..., reaches: _Optional[_Iterable[_Union[Reach, _Mapping]]] = ...) -> None: ...

class Reach(_message.Message):
    __slots__ = ("caller", "callee", "address", "problem", "hint")
    CALLER_FIELD_NUMBER: _ClassVar[int]
    CALLEE_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    HINT_FIELD_NUMBER: _ClassVar[int]
    caller: str
    callee: str
    address: str
    problem: str
    hint: str
    def __init__(self, caller: _Optional[str] = ..., callee: _Optional[str] = ..., address: _Optional[str] = ..., problem: _Optional[str] = ..., hint: _Optional[str] = ...) -> None: ...

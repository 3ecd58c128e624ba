"""samebits/target.h, for ctypes."""

import ctypes as c

OK, REFUSED, FAILED, THREW, NOT_IMPLEMENTED = range(5)


class Tensor(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class Option(c.Structure):
    _fields_ = (("name", c.c_char_p), ("text", c.c_char_p), ("number", c.c_double))


class Call(c.Structure):
    _fields_ = (
        ("op", c.c_char_p),
        ("tensors", c.POINTER(Tensor)),
        ("tensor_count", c.c_size_t),
        ("options", c.POINTER(Option)),
        ("option_count", c.c_size_t),
        ("stream", c.c_void_p),
        ("workspace", c.c_void_p),
        ("workspace_bytes", c.c_size_t),
    )


class Report(c.Structure):
    _fields_ = (
        ("kernel", c.c_char * 64),
        ("message", c.c_char * 256),
        ("workspace_bytes", c.c_size_t),
        ("fallback", c.c_int32),
    )


Run = c.CFUNCTYPE(c.c_int, c.POINTER(Call), c.POINTER(Report))
Text = c.CFUNCTYPE(c.c_void_p)
BeginCapture = c.CFUNCTYPE(None)
EndCapture = c.CFUNCTYPE(c.c_void_p)
LaunchGraph = c.CFUNCTYPE(c.c_int, c.c_void_p, c.POINTER(Report))
DestroyGraph = c.CFUNCTYPE(None, c.c_void_p)


class Table(c.Structure):
    _fields_ = (
        ("abi", c.c_uint32),
        ("contract", Text),
        ("run", Run),
        ("plan", Run),
        ("take_probes", Text),
        ("set_machine", c.CFUNCTYPE(None, c.c_char_p, c.c_uint64)),
        ("begin_capture", BeginCapture),
        ("end_capture", EndCapture),
        ("launch_graph", LaunchGraph),
        ("destroy_graph", DestroyGraph),
        ("graph_launches", c.c_void_p),
    )

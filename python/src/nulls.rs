//! Polars exports an array of the type `Null` with a buffer, which Arrow's C interface does not allow and its reader refuses. This stream
//! stands in front of another, and takes that buffer off.
#![expect(unsafe_code, reason = "it implements Arrow's C interface")]

use std::ffi::{c_char, c_int, c_void};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;

/// `ArrowArrayStream`, as the interface lays it out.
#[repr(C)]
struct Stream {
    get_schema: Option<unsafe extern "C" fn(*mut Self, *mut c_void) -> c_int>,
    get_next: Option<unsafe extern "C" fn(*mut Self, *mut Array) -> c_int>,
    get_last_error: Option<unsafe extern "C" fn(*mut Self) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    /// In a stream that this module makes, it is a boxed [`FFI_ArrowArrayStream`].
    private_data: *mut Self,
}

/// `ArrowArray`, as the interface lays it out.
#[repr(C)]
struct Array {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *const *const c_void,
    children: *const *mut Self,
    dictionary: *mut Self,
    release: *const c_void,
    private_data: *mut c_void,
}

/// The same stream, with no buffers in its arrays of the type `Null`.
pub fn repaired(inner: FFI_ArrowArrayStream) -> FFI_ArrowArrayStream {
    let mut stream = Stream {
        get_schema: Some(get_schema),
        get_next: Some(get_next),
        get_last_error: Some(get_last_error),
        release: Some(release),
        private_data: Box::into_raw(Box::new(inner)).cast(),
    };
    // SAFETY: both types have the interface's layout, and these callbacks keep its rules.
    unsafe { FFI_ArrowArrayStream::from_raw((&raw mut stream).cast()) }
}

/// # Safety
/// `array` has to be valid and not released.
unsafe fn repair(array: *mut Array) {
    // SAFETY: a valid array has as many buffers and children as it says, and its children are valid too.
    unsafe {
        // Only that type has nulls and nothing that could tell which rows they are.
        let array = &mut *array;
        if array.n_children == 0
            && array.n_buffers == 1
            && array.null_count == array.length
            && (*array.buffers).is_null()
        {
            array.n_buffers = 0;
        }
        (0..array.n_children as usize).for_each(|child| repair(*array.children.add(child)));
    }
}

unsafe extern "C" fn get_schema(stream: *mut Stream, out: *mut c_void) -> c_int {
    // SAFETY: the consumer calls this with a stream that `repaired` has made and that is not released, so the inner one is alive.
    unsafe { (*(*stream).private_data).get_schema.map_or(1, |own| own((*stream).private_data, out)) }
}

unsafe extern "C" fn get_next(stream: *mut Stream, out: *mut Array) -> c_int {
    // SAFETY: the same holds here. After a success, `out` is valid unless it is released, which marks the end.
    unsafe {
        let code = (*(*stream).private_data).get_next.map_or(1, |own| own((*stream).private_data, out));
        if code == 0 && !(*out).release.is_null() {
            repair(out);
        }
        code
    }
}

unsafe extern "C" fn get_last_error(stream: *mut Stream) -> *const c_char {
    // SAFETY: as in `get_schema`.
    unsafe { (*(*stream).private_data).get_last_error.map_or(std::ptr::null(), |own| own((*stream).private_data)) }
}

unsafe extern "C" fn release(stream: *mut Stream) {
    // SAFETY: the consumer calls this once, so the box has not been freed. Dropping the inner stream releases it.
    unsafe {
        drop(Box::from_raw((*stream).private_data.cast::<FFI_ArrowArrayStream>()));
        (*stream).release = None;
    }
}

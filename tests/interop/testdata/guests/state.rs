//! Takes the place of the Rust example's lib.rs. It reports what it finds, and then spoils it.

mod host;
mod json;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::Mutex;

#[link(wasm_import_module = "wasi_snapshot_preview1")]
extern "C" {
    fn random_get(ptr: *mut u8, len: usize) -> i32;
}

static CALLS: AtomicU32 = AtomicU32::new(0);
static SEED: AtomicU32 = AtomicU32::new(0);
static HEAP: Mutex<String> = Mutex::new(String::new());

#[no_mangle]
pub extern "C" fn _initialize() {
    host::report_panics();
    unsafe { random_get(SEED.as_ptr().cast(), 4) };
    HEAP.lock().unwrap().push_str("clean");
}

fn recurse(depth: u32) -> u32 {
    let frame = std::hint::black_box([depth; 256]);
    if frame[0] == u32::MAX { 0 } else { recurse(depth + 1) ^ std::hint::black_box(&frame)[1] }
}

#[no_mangle]
pub extern "C" fn handle(request_len: usize) {
    let request = host::receive(request_len);
    let Some(tool) = json::Json::new(&request).get("tool").string() else {
        return host::answer(r#"{"operations":[{"name":"look"},{"name":"grow"},{"name":"crash"},{"name":"recurse"}]}"#);
    };
    let mut heap = HEAP.lock().unwrap();
    host::answer(&format!(r#"{{"calls":{},"heap":"{heap}","seed":{}}}"#, CALLS.fetch_add(1, Relaxed), SEED.load(Relaxed)));
    heap.make_ascii_uppercase();
    match tool.as_str() {
        "grow" => heap.push_str(&"x".repeat(4 << 20)),
        "crash" => panic!("no luck with {tool}"),
        "recurse" => CALLS.store(recurse(0), Relaxed),
        _ => {}
    }
}

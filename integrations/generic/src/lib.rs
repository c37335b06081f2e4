//! The guest that passes a call through to the server, and interprets its result.
//!
//! Every plain call runs it, so it is small enough to compile in milliseconds. It must
//! interpret a result exactly as the Go guest SDK does: `generic_test.go` holds it to that.
//! docs/guest-abi.md specifies the messages.
#![no_std]

extern crate alloc;

mod blocks;
mod check;
mod heap;
mod host;
mod json;
mod notion;
mod result;
mod scan;

use host::Reply;

/// Serves the host's one request.
#[unsafe(no_mangle)]
pub extern "C" fn handle(request_len: usize) {
    let request = host::read_message(request_len);
    let kind = json::get(&request, "type");
    // The request has the members that the host's function wants, and the host ignores the rest.
    if json::is_text(kind, "call") {
        let mut reply = host::call_tool(&request);
        if json::is_text(json::get(&request, "integration"), "notion") {
            reply = notion::retry(&request, reply);
        }
        answer(reply, result::answer_call);
    } else if json::is_text(kind, "read") {
        answer(host::read_resource(&request), result::answer_read);
    } else if json::is_text(kind, "describe") {
        host::output_json(br#"{"handles":["*"]}"#);
    } else {
        host::output_error(br#"{"kind":"guest_fault","message":"the guest does not know this type of request"}"#);
    }
}

/// Passes the host's error on, or else the MCP result and what `interpret` makes of it.
fn answer(mut reply: Reply, interpret: fn(&mut [u8])) {
    match reply.result() {
        Some(result) => {
            host::output_result(result); // first, because interpret unescapes its texts in place
            interpret(result);
        }
        None => host::output_error(reply.error()),
    }
}

#[panic_handler]
fn trap(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}

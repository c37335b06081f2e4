package guest

import "unsafe"

//go:wasmexport handle
func handle(size uint32) { serve(receive(size)) }

// receive fetches the message that the host is holding.
func receive(size uint32) []byte {
	if size == 0 {
		return nil
	}
	message := make([]byte, size)
	importReadMessage(unsafe.Pointer(&message[0]))
	return message
}

func host(f function, request []byte) []byte {
	return receive(imports[f](unsafe.Pointer(unsafe.SliceData(request)), uint32(len(request))))
}

var imports = [...]func(unsafe.Pointer, uint32) uint32{
	callTool:     importCallTool,
	listTools:    importListTools,
	readResource: importReadResource,
	startCall:    importStart,
	waitAny:      importWait,
	cancelCall:   importCancel,
	logMessage:   importLog,
	outputJSON:   importOutputJSON,
	outputText:   importOutputText,
	outputNote:   importOutputNote,
	outputResult: importOutputResult,
	outputError:  importOutputError,
}

// stateHost has a table of its own, so that a guest which uses no settings or state imports none of these.
func stateHost(f function, request []byte) []byte {
	return receive(stateImports[f](unsafe.Pointer(unsafe.SliceData(request)), uint32(len(request))))
}

var stateImports = [...]func(unsafe.Pointer, uint32) uint32{
	getSettings: importGetSettings,
	getState:    importGetState,
	setState:    importSetState,
	deleteState: importDeleteState,
	listState:   importListState,
	swapState:   importSwapState,
}

//go:wasmimport mcprt.v1 read_message
func importReadMessage(into unsafe.Pointer)

//go:wasmimport mcprt.v1 call_tool
func importCallTool(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 list_tools
func importListTools(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 read_resource
func importReadResource(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 start
func importStart(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 wait
func importWait(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 cancel
func importCancel(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 log
func importLog(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 output_json
func importOutputJSON(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 output_text
func importOutputText(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 output_note
func importOutputNote(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 output_result
func importOutputResult(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 output_error
func importOutputError(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 settings
func importGetSettings(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 state_get
func importGetState(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 state_set
func importSetState(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 state_delete
func importDeleteState(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 state_keys
func importListState(request unsafe.Pointer, size uint32) uint32

//go:wasmimport mcprt.v1 state_swap
func importSwapState(request unsafe.Pointer, size uint32) uint32

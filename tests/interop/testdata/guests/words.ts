// A plugin for the AssemblyScript PDK that knows nothing of mcprt.
import { Config, Host, LogLevel, Memory, Var } from "@extism/as-pdk";
import { error_set } from "@extism/as-pdk/lib/env";

export function shout(): i32 {
  Host.outputString(Host.inputString().toUpperCase());
  return 0;
}

export function count(): void {
  Host.log(LogLevel.Info, "counting");
  Var.set("text", Host.input());
  const words = Var.getString("text")!.split(" ").length;
  const unit = Config.get("unit");
  Host.outputString(`{"count":${words},"unit":"${unit === null ? "word" : unit}"}`);
}

export function refuse(): i32 {
  error_set(Memory.allocateString("no use for " + Host.inputString()).offset);
  return 1;
}

function stop(message: string | null, file: string | null, line: u32, column: u32): void {
  unreachable();
}

/* Pumice's own extension of PJRT: what a tool needs and PJRT lacks. C99.
 *
 * Walk the chain from PJRT_Api.extension_start to the entry of type PUMICE_EXTENSION_TYPE. PJRT's rules hold: set
 * `struct_size`, and destroy the error that a call returns. Structs, the table among them, grow only at the end, and
 * reports only gain keys. docs/usage.md lists the keys. */
#ifndef PUMICE_EXTENSION_H_
#define PUMICE_EXTENSION_H_

#include "pumice_pjrt.h"

/* clang-format off */
#define PUMICE_EXTENSION_TYPE 0x50554d49 /* "PUMI", far from the types that XLA counts up from 0. */
#define PUMICE_EXTENSION_VERSION 5       /* Rises with each addition. */

/* What every call gives: a JSON object in UTF-8, valid until the caller passes `storage` to `deleter`. */
typedef struct Pumice_Report {
  const char* json;
  size_t json_size;
  PJRT_Storage* storage;
  PJRT_StorageDeleter deleter;
} Pumice_Report;

/* StableHLO, as text or bytecode. Errors in it begin with `name`, which ends in a NUL. */
PJRT_STRUCT(Pumice_Program, const char* name; const char* code; size_t code_size;);

/* Lists each executor's devices, those that cannot be used too. Having none is no error. */
PJRT_STRUCT(Pumice_Devices_Args, Pumice_Report report;);

/* Plans programs for a typical device of `target`, such as "vulkan", and describes the plans. Needs no device. */
PJRT_STRUCT(Pumice_Analyze_Args, Pumice_Report report; const Pumice_Program* const* programs; size_t num_programs;
            const char* target;);

/* Writes a program's kernels for `target`, as source and as binaries, into `directory`, which it creates, and lists
 * the files. Needs no device. */
PJRT_STRUCT(Pumice_WriteKernels_Args, Pumice_Report report; const Pumice_Program* program; const char* target;
            const char* directory;);

/* Describes an executable's plan, in the form that Analyze gives. */
PJRT_STRUCT(Pumice_Describe_Args, Pumice_Report report; PJRT_LoadedExecutable* executable;);

/* Profiles. A program has one counter for each computation and instruction, in nanoseconds; docs/profile-format.md has
 * the layout. The first call that needs a device's peak rates measures them, unless they are cached. On a device with no
 * timestamps, ProfileData and every profiled call fail with UNIMPLEMENTED. */
PJRT_STRUCT(Pumice_CounterCount_Args, PJRT_LoadedExecutable* executable; size_t num_counters; /* out */);

/* The static data of the counters: a saved profile of no runs. It stays of use when the executable is gone. */
PJRT_STRUCT(Pumice_ProfileData_Args, Pumice_Report report; PJRT_LoadedExecutable* executable;);

/* PJRT_LoadedExecutable_Execute, which waits for the call to end and adds its times to `counters`. Zero them before the
 * first call. `executions` may be null; else it is as long, and adds up how often each slot ran. A call that fails gives
 * no results and changes neither buffer. On several devices, the buffers hold each one's counters in turn. */
PJRT_STRUCT(Pumice_ExecuteProfiled_Args, const PJRT_LoadedExecutable_Execute_Args* execute; int64_t* counters;
            int64_t* executions; size_t num_counters;);

/* Makes a table of counters and their ProfileData, and needs no device. Without `executions` it shows no rates. The
 * outputs start at `text`, which ends in a NUL and is valid until the caller passes `storage` to `deleter`. */
PJRT_STRUCT(Pumice_PrintProfile_Args, const char* data; size_t data_size; const int64_t* counters;
            const int64_t* executions; size_t num_counters; const char* text; size_t text_size; PJRT_Storage* storage;
            PJRT_StorageDeleter deleter;);

/* For a framework that keeps its executables to itself. Between these two, each Execute on the calling thread is
 * profiled. EndCapture waits for those calls, and its report lists a saved profile of each under "profiles". It ends the
 * capture even where it returns the error of a call. */
PJRT_STRUCT(Pumice_BeginCapture_Args, );
PJRT_STRUCT(Pumice_EndCapture_Args, Pumice_Report report;);

/* PJRT_Buffer_CopyToDevice takes a device of any of this library's clients. A handover is the same for a host that
 * cannot make that call. An address as `placeholder` begins one on this thread, and null ends it. In between,
 * PJRT_Buffer_UnsafePointer gives `placeholder` for a buffer, and the next upload from there copies that buffer. */
PJRT_STRUCT(Pumice_Handover_Args, Pumice_Report report; const void* placeholder;);

/* Counts the bytes that this process has moved so far, by the way that they took. */
PJRT_STRUCT(Pumice_Transfers_Args, Pumice_Report report;);

/* Waits up to `milliseconds` for the calls with host callbacks that this thread has made. Unlike PJRT_Event_Await, it
 * lets an interpreter look for signals meanwhile. */
PJRT_STRUCT(Pumice_AwaitCallbacks_Args, int64_t milliseconds; bool have_ended; /* out */);

/* For a host whose callbacks stop working before the process exits, as an interpreter's do. From now on a call fails
 * where it would start a callback. Those that are running get two seconds to return; after that their calls never end. */
PJRT_STRUCT(Pumice_StopCallbacks_Args, );

/* Module groups: programs, one for each device, that send to and receive from each other. docs/groups.md has the rules.
 * CheckGroup returns the error that EndGroup would for these programs, and needs no device. Analyze checks them too. */
PJRT_STRUCT(Pumice_CheckGroup_Args, const Pumice_Program* const* programs; size_t num_programs;);

/* Between these two, each Execute of a program with channels on the calling thread adds a stage, on a device of any of
 * this library's clients. It takes its arguments and gives its results as always, but runs only after EndGroup. Anywhere
 * else it fails and takes no argument. EndGroup does not wait. Where it refuses the group, the stages fail with its error.
 * To profile stages, put both calls inside a capture. */
PJRT_STRUCT(Pumice_BeginGroup_Args, );
PJRT_STRUCT(Pumice_EndGroup_Args, );

typedef struct Pumice_Extension {
  PJRT_Extension_Base base;
  int version;
  PJRT_Error* (*Devices)(Pumice_Devices_Args* args);
  PJRT_Error* (*Analyze)(Pumice_Analyze_Args* args);
  PJRT_Error* (*WriteKernels)(Pumice_WriteKernels_Args* args);
  PJRT_Error* (*Describe)(Pumice_Describe_Args* args);
  PJRT_Error* (*CounterCount)(Pumice_CounterCount_Args* args);
  PJRT_Error* (*ProfileData)(Pumice_ProfileData_Args* args);
  PJRT_Error* (*ExecuteProfiled)(Pumice_ExecuteProfiled_Args* args);
  PJRT_Error* (*PrintProfile)(Pumice_PrintProfile_Args* args);
  PJRT_Error* (*BeginCapture)(Pumice_BeginCapture_Args* args);
  PJRT_Error* (*EndCapture)(Pumice_EndCapture_Args* args);
  PJRT_Error* (*Handover)(Pumice_Handover_Args* args);
  PJRT_Error* (*Transfers)(Pumice_Transfers_Args* args);
  PJRT_Error* (*AwaitCallbacks)(Pumice_AwaitCallbacks_Args* args);
  PJRT_Error* (*StopCallbacks)(Pumice_StopCallbacks_Args* args);
  PJRT_Error* (*CheckGroup)(Pumice_CheckGroup_Args* args);
  PJRT_Error* (*BeginGroup)(Pumice_BeginGroup_Args* args);
  PJRT_Error* (*EndGroup)(Pumice_EndGroup_Args* args);
} Pumice_Extension;
/* clang-format on */

#endif

/* The part of the PJRT C ABI, version 0.114, that Pumice serves. C99.
 *
 * A call takes one struct, whose `struct_size` tells how much of it the host has; structs grow only at the end, and
 * those here may stop after the last field that Pumice uses. A call returns null, or an error that the host destroys.
 * A host that has XLA's own header should use that one. */
#ifndef PUMICE_PJRT_H_
#define PUMICE_PJRT_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* clang-format off */
#define PJRT_API_MAJOR 0
#define PJRT_API_MINOR 114

typedef struct PJRT_AsyncHostToDeviceTransferManager PJRT_AsyncHostToDeviceTransferManager;
typedef struct PJRT_Buffer PJRT_Buffer;
typedef struct PJRT_Client PJRT_Client;
typedef struct PJRT_CopyToDeviceStream PJRT_CopyToDeviceStream;
typedef struct PJRT_Device PJRT_Device;
typedef struct PJRT_DeviceDescription PJRT_DeviceDescription;
typedef struct PJRT_Error PJRT_Error;
typedef struct PJRT_Event PJRT_Event;
typedef struct PJRT_Executable PJRT_Executable;
typedef struct PJRT_Layouts_MemoryLayout PJRT_Layouts_MemoryLayout;
typedef struct PJRT_LoadedExecutable PJRT_LoadedExecutable;
typedef struct PJRT_Memory PJRT_Memory;
typedef struct PJRT_TopologyDescription PJRT_TopologyDescription;
/* Keeps some outputs of a call alive until the host gives it to the deleter that came with it. */
typedef struct PJRT_Storage PJRT_Storage;
typedef void (*PJRT_StorageDeleter)(PJRT_Storage* storage);

typedef enum {
  PJRT_Error_Code_OK = 0, PJRT_Error_Code_CANCELLED = 1, PJRT_Error_Code_UNKNOWN = 2,
  PJRT_Error_Code_INVALID_ARGUMENT = 3, PJRT_Error_Code_DEADLINE_EXCEEDED = 4, PJRT_Error_Code_NOT_FOUND = 5,
  PJRT_Error_Code_ALREADY_EXISTS = 6, PJRT_Error_Code_PERMISSION_DENIED = 7, PJRT_Error_Code_RESOURCE_EXHAUSTED = 8,
  PJRT_Error_Code_FAILED_PRECONDITION = 9, PJRT_Error_Code_ABORTED = 10, PJRT_Error_Code_OUT_OF_RANGE = 11,
  PJRT_Error_Code_UNIMPLEMENTED = 12, PJRT_Error_Code_INTERNAL = 13, PJRT_Error_Code_UNAVAILABLE = 14,
  PJRT_Error_Code_DATA_LOSS = 15, PJRT_Error_Code_UNAUTHENTICATED = 16
} PJRT_Error_Code;

typedef enum {
  PJRT_Buffer_Type_INVALID = 0, PJRT_Buffer_Type_PRED = 1, PJRT_Buffer_Type_S8 = 2, PJRT_Buffer_Type_S16 = 3,
  PJRT_Buffer_Type_S32 = 4, PJRT_Buffer_Type_S64 = 5, PJRT_Buffer_Type_U8 = 6, PJRT_Buffer_Type_U16 = 7,
  PJRT_Buffer_Type_U32 = 8, PJRT_Buffer_Type_U64 = 9, PJRT_Buffer_Type_F16 = 10, PJRT_Buffer_Type_F32 = 11,
  PJRT_Buffer_Type_F64 = 12, PJRT_Buffer_Type_BF16 = 13, PJRT_Buffer_Type_C64 = 14, PJRT_Buffer_Type_C128 = 15,
  PJRT_Buffer_Type_F8E5M2 = 16, PJRT_Buffer_Type_F8E4M3FN = 17, PJRT_Buffer_Type_F8E4M3B11FNUZ = 18,
  PJRT_Buffer_Type_F8E5M2FNUZ = 19, PJRT_Buffer_Type_F8E4M3FNUZ = 20, PJRT_Buffer_Type_S4 = 21,
  PJRT_Buffer_Type_U4 = 22, PJRT_Buffer_Type_TOKEN = 23, PJRT_Buffer_Type_S2 = 24, PJRT_Buffer_Type_U2 = 25,
  PJRT_Buffer_Type_F8E4M3 = 26, PJRT_Buffer_Type_F8E3M4 = 27, PJRT_Buffer_Type_F8E8M0FNU = 28,
  PJRT_Buffer_Type_F4E2M1FN = 29, PJRT_Buffer_Type_S1 = 30, PJRT_Buffer_Type_U1 = 31, PJRT_Buffer_Type_F6E2M3FN = 32,
  PJRT_Buffer_Type_F6E3M2FN = 33
} PJRT_Buffer_Type;

typedef enum {
  PJRT_NamedValue_kString = 0, PJRT_NamedValue_kInt64 = 1, PJRT_NamedValue_kInt64List = 2, PJRT_NamedValue_kFloat = 3,
  PJRT_NamedValue_kBool = 4
} PJRT_NamedValue_Type;

typedef enum {
  PJRT_HostBufferSemantics_kImmutableOnlyDuringCall = 0, PJRT_HostBufferSemantics_kImmutableUntilTransferCompletes = 1,
  PJRT_HostBufferSemantics_kImmutableZeroCopy = 2, PJRT_HostBufferSemantics_kMutableZeroCopy = 3
} PJRT_HostBufferSemantics;

typedef enum {
  PJRT_Buffer_MemoryLayout_Type_Tiled = 0, PJRT_Buffer_MemoryLayout_Type_Strides = 1
} PJRT_Buffer_MemoryLayout_Type;

enum { PJRT_Extension_Type_Profiler = 1, PJRT_Extension_Type_Layouts = 4, PJRT_Extension_Type_Shardings = 19 };

typedef struct PJRT_Extension_Base {
  size_t struct_size;
  int type;
  struct PJRT_Extension_Base* next;
} PJRT_Extension_Base;

/* Declares a struct that begins with its size and a chain of extensions, as nearly all do. */
#define PJRT_STRUCT(name, fields) \
  typedef struct name { size_t struct_size; PJRT_Extension_Base* extension_start; fields } name
/* Declares the arguments of a call. Its outputs follow its inputs, except where a comment says otherwise. */
#define PJRT_ARGS(call, fields) PJRT_STRUCT(PJRT_##call##_Args, fields)

/* Errors */
typedef void (*PJRT_Error_PayloadVisitor)(const char* key, size_t key_size, const char* value, size_t value_size,
                                          void* user_arg);
typedef struct PJRT_Error_FunctionTable {
  size_t struct_size;
  size_t instance_size;
  PJRT_Extension_Base* extension_start;
  void (*destroy)(PJRT_Error* error);
  void (*message)(const PJRT_Error* error, const char** message, size_t* message_size);
  PJRT_Error_Code (*get_code)(const PJRT_Error* error);
  void (*for_each_payload)(const PJRT_Error* error, PJRT_Error_PayloadVisitor visitor, void* user_arg);
} PJRT_Error_FunctionTable;
struct PJRT_Error { const PJRT_Error_FunctionTable* vtable; };

PJRT_ARGS(Error_Destroy, PJRT_Error* error;);
PJRT_ARGS(Error_Message, const PJRT_Error* error; const char* message; size_t message_size;);
PJRT_ARGS(Error_GetCode, const PJRT_Error* error; PJRT_Error_Code code;);
PJRT_ARGS(Error_ForEachPayload, const PJRT_Error* error; PJRT_Error_PayloadVisitor visitor; void* user_arg;);

/* Options and attributes */
typedef union PJRT_Value {
  const char* string_value;
  int64_t int64_value;
  const int64_t* int64_array_value;
  float float_value;
  bool bool_value;
} PJRT_Value;
PJRT_STRUCT(PJRT_NamedValue, const char* name; size_t name_size; PJRT_NamedValue_Type type; PJRT_Value value;
            size_t value_size;);

/* The plugin */
PJRT_ARGS(Plugin_Initialize, /* Nothing. */);
PJRT_ARGS(Plugin_Attributes, const PJRT_NamedValue* attributes; size_t num_attributes;);

/* Events. The callback owns the error that it gets. */
typedef void (*PJRT_Event_OnReadyCallback)(PJRT_Error* error, void* user_arg);
PJRT_ARGS(Event_Destroy, PJRT_Event* event;);
PJRT_ARGS(Event_IsReady, PJRT_Event* event; bool is_ready;);
PJRT_ARGS(Event_Error, PJRT_Event* event;);
PJRT_ARGS(Event_Await, PJRT_Event* event;);
PJRT_ARGS(Event_OnReady, PJRT_Event* event; PJRT_Event_OnReadyCallback callback; void* user_arg;);
PJRT_ARGS(Event_Create, PJRT_Event* event;);
PJRT_ARGS(Event_Set, PJRT_Event* event; PJRT_Error_Code error_code; const char* error_message;
          size_t error_message_size;);

/* A callback of the host's makes its error with this. */
typedef PJRT_Error* (*PJRT_CallbackError)(PJRT_Error_Code code, const char* message, size_t message_size);

/* The host's key-value store, through which the clients of several processes find each other. */
PJRT_ARGS(KeyValueGetCallback, const char* key; size_t key_size; int timeout_in_ms; PJRT_CallbackError* callback_error;
          void* user_arg; char* value; size_t value_size; void (*value_deleter_callback)(char* value););
PJRT_ARGS(KeyValuePutCallback, const char* key; size_t key_size; const char* value; size_t value_size;
          PJRT_CallbackError* callback_error; void* user_arg;);
typedef PJRT_Error* (*PJRT_KeyValueGetCallback)(PJRT_KeyValueGetCallback_Args* args);
typedef PJRT_Error* (*PJRT_KeyValuePutCallback)(PJRT_KeyValuePutCallback_Args* args);

/* Clients */
PJRT_ARGS(Client_Create, const PJRT_NamedValue* create_options; size_t num_options;
          PJRT_KeyValueGetCallback kv_get_callback; void* kv_get_user_arg; PJRT_KeyValuePutCallback kv_put_callback;
          void* kv_put_user_arg; PJRT_Client* client;);
PJRT_ARGS(Client_Destroy, PJRT_Client* client;);
PJRT_ARGS(Client_PlatformName, PJRT_Client* client; const char* platform_name; size_t platform_name_size;);
PJRT_ARGS(Client_PlatformVersion, PJRT_Client* client; const char* platform_version; size_t platform_version_size;);
PJRT_ARGS(Client_ProcessIndex, PJRT_Client* client; int process_index;);
PJRT_ARGS(Client_TopologyDescription, PJRT_Client* client; PJRT_TopologyDescription* topology;);
PJRT_ARGS(Client_Devices, PJRT_Client* client; PJRT_Device* const* devices; size_t num_devices;);
PJRT_ARGS(Client_AddressableDevices, PJRT_Client* client; PJRT_Device* const* addressable_devices;
          size_t num_addressable_devices;);
PJRT_ARGS(Client_LookupDevice, PJRT_Client* client; int id; PJRT_Device* device;);
PJRT_ARGS(Client_LookupAddressableDevice, PJRT_Client* client; int local_hardware_id; PJRT_Device* addressable_device;);
PJRT_ARGS(Client_AddressableMemories, PJRT_Client* client; PJRT_Memory* const* addressable_memories;
          size_t num_addressable_memories;);
PJRT_ARGS(Client_DefaultDeviceAssignment, PJRT_Client* client; int num_replicas; int num_partitions;
          size_t default_assignment_size; int* default_assignment;);
PJRT_ARGS(Client_UpdateGlobalProcessInfo, PJRT_Client* client;);

/* Topologies */
PJRT_ARGS(TopologyDescription_PlatformName, PJRT_TopologyDescription* topology; const char* platform_name;
          size_t platform_name_size;);
PJRT_ARGS(TopologyDescription_PlatformVersion, PJRT_TopologyDescription* topology; const char* platform_version;
          size_t platform_version_size;);
PJRT_ARGS(TopologyDescription_GetDeviceDescriptions, PJRT_TopologyDescription* topology;
          PJRT_DeviceDescription* const* descriptions; size_t num_descriptions;);
PJRT_ARGS(TopologyDescription_Attributes, PJRT_TopologyDescription* topology; const PJRT_NamedValue* attributes;
          size_t num_attributes;);

/* Devices */
PJRT_ARGS(DeviceDescription_Id, PJRT_DeviceDescription* device_description; int id;);
PJRT_ARGS(DeviceDescription_ProcessIndex, PJRT_DeviceDescription* device_description; int process_index;);
PJRT_ARGS(DeviceDescription_Attributes, PJRT_DeviceDescription* device_description; size_t num_attributes;
          const PJRT_NamedValue* attributes;);
PJRT_ARGS(DeviceDescription_Kind, PJRT_DeviceDescription* device_description; const char* device_kind;
          size_t device_kind_size;);
PJRT_ARGS(DeviceDescription_DebugString, PJRT_DeviceDescription* device_description; const char* debug_string;
          size_t debug_string_size;);
PJRT_ARGS(DeviceDescription_ToString, PJRT_DeviceDescription* device_description; const char* to_string;
          size_t to_string_size;);
PJRT_ARGS(Device_GetDescription, PJRT_Device* device; PJRT_DeviceDescription* device_description;);
PJRT_ARGS(Device_GetAttributes, PJRT_Device* device; const PJRT_NamedValue* attributes; size_t num_attributes;
          PJRT_Storage* device_attributes; PJRT_StorageDeleter attributes_deleter;);
PJRT_ARGS(Device_IsAddressable, PJRT_Device* device; bool is_addressable;);
PJRT_ARGS(Device_LocalHardwareId, PJRT_Device* device; int local_hardware_id;);
PJRT_ARGS(Device_AddressableMemories, PJRT_Device* device; PJRT_Memory* const* memories; size_t num_memories;);
PJRT_ARGS(Device_DefaultMemory, PJRT_Device* device; PJRT_Memory* memory;);
#define PJRT_OPTIONAL(name) int64_t name; bool name##_is_set;
PJRT_ARGS(Device_MemoryStats, PJRT_Device* device; int64_t bytes_in_use; PJRT_OPTIONAL(peak_bytes_in_use)
          PJRT_OPTIONAL(num_allocs) PJRT_OPTIONAL(largest_alloc_size) PJRT_OPTIONAL(bytes_limit)
          PJRT_OPTIONAL(bytes_reserved) PJRT_OPTIONAL(peak_bytes_reserved) PJRT_OPTIONAL(bytes_reservable_limit)
          PJRT_OPTIONAL(largest_free_block_bytes) PJRT_OPTIONAL(pool_bytes) PJRT_OPTIONAL(peak_pool_bytes)
          PJRT_OPTIONAL(peak_allocated_bytes));
PJRT_ARGS(Device_ClearMemoryStats, PJRT_Device* device;);

/* Memories */
PJRT_STRUCT(PJRT_Memory_FunctionTable, size_t instance_struct_size;
            void* (*get_user_data)(PJRT_Memory*, const void*);
            void (*set_user_data)(PJRT_Memory*, const void*, void*, void (*)(void*)););
struct PJRT_Memory { const PJRT_Memory_FunctionTable* vtable; };

PJRT_ARGS(Memory_Id, PJRT_Memory* memory; int id;);
PJRT_ARGS(Memory_Kind, PJRT_Memory* memory; const char* kind; size_t kind_size;);
PJRT_ARGS(Memory_Kind_Id, PJRT_Memory* memory; int kind_id;);
PJRT_ARGS(Memory_DebugString, PJRT_Memory* memory; const char* debug_string; size_t debug_string_size;);
PJRT_ARGS(Memory_ToString, PJRT_Memory* memory; const char* to_string; size_t to_string_size;);
PJRT_ARGS(Memory_AddressableByDevices, PJRT_Memory* memory; PJRT_Device* const* devices; size_t num_devices;);

/* Buffers. A layout is a union of which Pumice reads only the tiled form. */
PJRT_STRUCT(PJRT_Buffer_MemoryLayout_Tiled, const int64_t* minor_to_major; size_t minor_to_major_size;
            const int64_t* tile_dims; const size_t* tile_dim_sizes; size_t num_tiles;);
PJRT_STRUCT(PJRT_Buffer_MemoryLayout, PJRT_Buffer_MemoryLayout_Tiled tiled; PJRT_Buffer_MemoryLayout_Type type;);

PJRT_ARGS(Client_BufferFromHostBuffer, PJRT_Client* client; const void* data; PJRT_Buffer_Type type;
          const int64_t* dims; size_t num_dims; const int64_t* byte_strides; size_t num_byte_strides;
          PJRT_HostBufferSemantics host_buffer_semantics; PJRT_Device* device; PJRT_Memory* memory;
          PJRT_Buffer_MemoryLayout* device_layout; PJRT_Event* done_with_host_buffer; PJRT_Buffer* buffer;);
PJRT_ARGS(Buffer_Destroy, PJRT_Buffer* buffer;);
PJRT_ARGS(Buffer_Delete, PJRT_Buffer* buffer;);
PJRT_ARGS(Buffer_IsDeleted, PJRT_Buffer* buffer; bool is_deleted;);
PJRT_ARGS(Buffer_ElementType, PJRT_Buffer* buffer; PJRT_Buffer_Type type;);
PJRT_ARGS(Buffer_Dimensions, PJRT_Buffer* buffer; const int64_t* dims; size_t num_dims;);
PJRT_ARGS(Buffer_UnpaddedDimensions, PJRT_Buffer* buffer; const int64_t* unpadded_dims; size_t num_dims;);
PJRT_ARGS(Buffer_DynamicDimensionIndices, PJRT_Buffer* buffer; const size_t* dynamic_dim_indices;
          size_t num_dynamic_dims;);
PJRT_ARGS(Buffer_OnDeviceSizeInBytes, PJRT_Buffer* buffer; size_t on_device_size_in_bytes;);
PJRT_ARGS(Buffer_GetMemoryLayout, PJRT_Buffer* buffer; PJRT_Buffer_MemoryLayout layout;);
PJRT_ARGS(Buffer_IsOnCpu, PJRT_Buffer* buffer; bool is_on_cpu;);
PJRT_ARGS(Buffer_UnsafePointer, PJRT_Buffer* buffer; uintptr_t buffer_pointer;);
PJRT_ARGS(Buffer_Device, PJRT_Buffer* buffer; PJRT_Device* device;);
PJRT_ARGS(Buffer_Memory, PJRT_Buffer* buffer; PJRT_Memory* memory;);
PJRT_ARGS(Buffer_ReadyEvent, PJRT_Buffer* buffer; PJRT_Event* event;);
PJRT_ARGS(Buffer_CopyToDevice, PJRT_Buffer* buffer; PJRT_Device* dst_device; PJRT_Buffer* dst_buffer;);
PJRT_ARGS(Buffer_CopyToMemory, PJRT_Buffer* buffer; PJRT_Memory* dst_memory; PJRT_Buffer* dst_buffer;);
/* With a null `dst` it only sets `dst_size`. */
PJRT_ARGS(Buffer_ToHostBuffer, PJRT_Buffer* src; PJRT_Buffer_MemoryLayout* host_layout; void* dst; size_t dst_size;
          PJRT_Event* event;);

/* An external reference keeps a buffer's memory. Only such memory can be viewed. A view's `memory` is an input. */
PJRT_ARGS(Buffer_IncreaseExternalReferenceCount, PJRT_Buffer* buffer;);
PJRT_ARGS(Buffer_DecreaseExternalReferenceCount, PJRT_Buffer* buffer;);
PJRT_ARGS(Buffer_OpaqueDeviceMemoryDataPointer, PJRT_Buffer* buffer; void* device_memory_ptr;);
PJRT_ARGS(Client_CreateViewOfDeviceBuffer, PJRT_Client* client; void* device_buffer_ptr; const int64_t* dims;
          size_t num_dims; PJRT_Buffer_Type element_type; PJRT_Buffer_MemoryLayout* layout; PJRT_Device* device;
          void (*on_delete_callback)(void*, void*); void* on_delete_callback_arg; intptr_t stream; PJRT_Buffer* buffer;
          PJRT_Memory* memory;);

/* Buffers whose data arrives later, in pieces. A piece's data must stay as it is until its event is ready. */
PJRT_STRUCT(PJRT_ShapeSpec, const int64_t* dims; size_t num_dims; PJRT_Buffer_Type element_type;);
PJRT_ARGS(Client_CreateBuffersForAsyncHostToDevice, PJRT_Client* client; PJRT_ShapeSpec* shape_specs;
          size_t num_shape_specs; PJRT_Buffer_MemoryLayout** device_layouts; size_t num_device_layouts;
          PJRT_Memory* memory; PJRT_AsyncHostToDeviceTransferManager* transfer_manager;);
#define PJRT_MANAGER_ARGS(call, fields) \
  PJRT_ARGS(AsyncHostToDeviceTransferManager_##call, PJRT_AsyncHostToDeviceTransferManager* transfer_manager; fields)
PJRT_MANAGER_ARGS(Destroy, /* Nothing more. */);
PJRT_MANAGER_ARGS(TransferData, int buffer_index; const void* data; int64_t offset; int64_t transfer_size;
                  bool is_last_transfer; PJRT_Event* done_with_h2d_transfer;);
PJRT_MANAGER_ARGS(RetrieveBuffer, int buffer_index; PJRT_Buffer* buffer_out;);
PJRT_MANAGER_ARGS(Device, PJRT_Device* device_out;);
PJRT_MANAGER_ARGS(BufferCount, size_t buffer_count;);
PJRT_MANAGER_ARGS(BufferSize, int buffer_index; size_t buffer_size;);
PJRT_MANAGER_ARGS(SetBufferError, int buffer_index; PJRT_Error_Code error_code; const char* error_message;
                  size_t error_message_size;);
PJRT_MANAGER_ARGS(AddMetadata, const PJRT_NamedValue* transfer_metadata; size_t num_metadata;);

/* Executables */
PJRT_STRUCT(PJRT_Program, char* code; size_t code_size; const char* format; size_t format_size;);
typedef struct PJRT_LogicalDeviceIds { int replica; int partition; } PJRT_LogicalDeviceIds;

PJRT_ARGS(Client_Compile, PJRT_Client* client; const PJRT_Program* program; const char* compile_options;
          size_t compile_options_size; PJRT_LoadedExecutable* executable;);
PJRT_ARGS(Executable_Destroy, PJRT_Executable* executable;);
PJRT_ARGS(Executable_Name, PJRT_Executable* executable; const char* executable_name; size_t executable_name_size;);
PJRT_ARGS(Executable_Fingerprint, PJRT_Executable* executable; const char* executable_fingerprint;
          size_t executable_fingerprint_size;);
PJRT_ARGS(Executable_NumReplicas, PJRT_Executable* executable; size_t num_replicas;);
PJRT_ARGS(Executable_NumPartitions, PJRT_Executable* executable; size_t num_partitions;);
PJRT_ARGS(Executable_NumOutputs, PJRT_Executable* executable; size_t num_outputs;);
PJRT_ARGS(Executable_SizeOfGeneratedCodeInBytes, PJRT_Executable* executable; int64_t size_in_bytes;);
PJRT_ARGS(Executable_GetCostAnalysis, PJRT_Executable* executable; size_t num_properties;
          const PJRT_NamedValue* properties;);
PJRT_ARGS(Executable_OutputElementTypes, PJRT_Executable* executable; const PJRT_Buffer_Type* output_types;
          size_t num_output_types;);
PJRT_ARGS(Executable_OutputDimensions, PJRT_Executable* executable; size_t num_outputs; const int64_t* dims;
          const size_t* dim_sizes;);
PJRT_ARGS(Executable_ParameterMemoryKinds, PJRT_Executable* executable; size_t num_parameters;
          const char* const* memory_kinds; const size_t* memory_kind_sizes;);
PJRT_ARGS(Executable_OutputMemoryKinds, PJRT_Executable* executable; size_t num_outputs;
          const char* const* memory_kinds; const size_t* memory_kind_sizes;);
/* With a null `program->code` it only sets the size and the format. */
PJRT_ARGS(Executable_OptimizedProgram, PJRT_Executable* executable; PJRT_Program* program;);
PJRT_ARGS(Executable_GetCompiledMemoryStats, PJRT_Executable* executable; int64_t generated_code_size_in_bytes;
          int64_t argument_size_in_bytes; int64_t output_size_in_bytes; int64_t alias_size_in_bytes;
          int64_t temp_size_in_bytes; int64_t host_generated_code_size_in_bytes; int64_t host_argument_size_in_bytes;
          int64_t host_output_size_in_bytes; int64_t host_alias_size_in_bytes; int64_t host_temp_size_in_bytes;
          int64_t peak_memory_in_bytes; int64_t total_size_in_bytes; int64_t total_allocation_bytes;
          int64_t indefinite_allocations; int64_t peak_unpadded_heap_bytes;);

PJRT_ARGS(LoadedExecutable_Destroy, PJRT_LoadedExecutable* executable;);
PJRT_ARGS(LoadedExecutable_Delete, PJRT_LoadedExecutable* executable;);
PJRT_ARGS(LoadedExecutable_IsDeleted, PJRT_LoadedExecutable* executable; bool is_deleted;);
PJRT_ARGS(LoadedExecutable_Fingerprint, PJRT_LoadedExecutable* executable; const char* executable_fingerprint;
          size_t executable_fingerprint_size;);
PJRT_ARGS(LoadedExecutable_GetExecutable, PJRT_LoadedExecutable* loaded_executable; PJRT_Executable* executable;);
PJRT_ARGS(LoadedExecutable_AddressableDevices, PJRT_LoadedExecutable* executable;
          PJRT_Device* const* addressable_devices; size_t num_addressable_devices;);
PJRT_ARGS(LoadedExecutable_AddressableDeviceLogicalIds, PJRT_LoadedExecutable* executable;
          const PJRT_LogicalDeviceIds* addressable_device_logical_ids; size_t num_addressable_device_logical_ids;);
PJRT_ARGS(LoadedExecutable_GetDeviceAssignment, PJRT_LoadedExecutable* executable; const char* serialized_bytes;
          size_t serialized_bytes_size; PJRT_Storage* serialized_device_assignment;
          PJRT_StorageDeleter serialized_device_assignment_deleter;);

PJRT_ARGS(Executable_Serialize, const PJRT_Executable* executable; const char* serialized_bytes;
          size_t serialized_bytes_size; PJRT_Storage* serialized_executable;
          PJRT_StorageDeleter serialized_executable_deleter;);
/* The options are inputs. Where they are empty, those in the executable apply. */
PJRT_ARGS(Executable_DeserializeAndLoad, PJRT_Client* client; const char* serialized_executable;
          size_t serialized_executable_size; PJRT_LoadedExecutable* loaded_executable;
          const char* overridden_serialized_compile_options; size_t overridden_serialized_compile_options_size;);

/* Host transfers. Whoever gets a chunk calls its deleter, and a recv callback destroys its stream. A send callback
 * returns null, or an error that it has made with `callback_error`. */
typedef struct PJRT_Chunk { void* data; size_t size; void (*deleter)(void*, void*); void* deleter_arg; } PJRT_Chunk;
typedef PJRT_Error* (*PJRT_SendCallback)(PJRT_Chunk* chunk, PJRT_CallbackError* callback_error,
                                         size_t total_size_in_bytes, bool done, void* user_arg);
typedef void (*PJRT_RecvCallback)(PJRT_CopyToDeviceStream* stream, void* user_arg);
typedef struct PJRT_SendCallbackInfo {
  int64_t channel_id;
  void* user_arg;
  PJRT_SendCallback send_callback;
} PJRT_SendCallbackInfo;
typedef struct PJRT_RecvCallbackInfo {
  int64_t channel_id;
  void* user_arg;
  PJRT_RecvCallback recv_callback;
} PJRT_RecvCallbackInfo;

PJRT_ARGS(CopyToDeviceStream_Destroy, PJRT_CopyToDeviceStream* stream;);
PJRT_ARGS(CopyToDeviceStream_AddChunk, PJRT_CopyToDeviceStream* stream; PJRT_Chunk* chunk;
          PJRT_Event* transfer_complete;);
PJRT_ARGS(CopyToDeviceStream_TotalBytes, PJRT_CopyToDeviceStream* stream; int64_t total_bytes;);
PJRT_ARGS(CopyToDeviceStream_GranuleSize, PJRT_CopyToDeviceStream* stream; int64_t granule_size_in_bytes;);
PJRT_ARGS(CopyToDeviceStream_CurrentBytes, PJRT_CopyToDeviceStream* stream; int64_t current_bytes;);

/* The callbacks are listed for each device. They and their `user_arg` must last until the call has ended. */
PJRT_STRUCT(PJRT_ExecuteOptions, PJRT_SendCallbackInfo** send_callbacks; PJRT_RecvCallbackInfo** recv_callbacks;
            size_t num_send_ops; size_t num_recv_ops; int launch_id; const int64_t* non_donatable_input_indices;
            size_t num_non_donatable_input_indices;);
/* The lists have one entry for each device, and are the host's. `execute_device` is an input. It, `options` and
 * `device_complete_events` may be null. */
PJRT_ARGS(LoadedExecutable_Execute, PJRT_LoadedExecutable* executable; PJRT_ExecuteOptions* options;
          PJRT_Buffer* const* const* argument_lists; size_t num_devices; size_t num_args;
          PJRT_Buffer** const* output_lists; PJRT_Event** device_complete_events; PJRT_Device* execute_device;);

/* The table. Calls whose arguments are not declared above answer UNIMPLEMENTED. */
#define PJRT_CALLS(X) \
  X(Error_GetCode) X(Plugin_Initialize) X(Plugin_Attributes) X(Event_Destroy) X(Event_IsReady) X(Event_Error) \
  X(Event_Await) X(Event_OnReady) X(Client_Create) X(Client_Destroy) X(Client_PlatformName) X(Client_ProcessIndex) \
  X(Client_PlatformVersion) X(Client_Devices) X(Client_AddressableDevices) X(Client_LookupDevice) \
  X(Client_LookupAddressableDevice) X(Client_AddressableMemories) X(Client_Compile) X(Client_DefaultDeviceAssignment) \
  X(Client_BufferFromHostBuffer) X(DeviceDescription_Id) X(DeviceDescription_ProcessIndex) \
  X(DeviceDescription_Attributes) X(DeviceDescription_Kind) X(DeviceDescription_DebugString) \
  X(DeviceDescription_ToString) X(Device_GetDescription) X(Device_IsAddressable) X(Device_LocalHardwareId) \
  X(Device_AddressableMemories) X(Device_DefaultMemory) X(Device_MemoryStats) X(Memory_Id) X(Memory_Kind) \
  X(Memory_DebugString) X(Memory_ToString) X(Memory_AddressableByDevices) X(Executable_Destroy) X(Executable_Name) \
  X(Executable_NumReplicas) X(Executable_NumPartitions) X(Executable_NumOutputs) \
  X(Executable_SizeOfGeneratedCodeInBytes) X(Executable_GetCostAnalysis) X(Executable_OutputMemoryKinds) \
  X(Executable_OptimizedProgram) X(Executable_Serialize) X(LoadedExecutable_Destroy) \
  X(LoadedExecutable_GetExecutable) X(LoadedExecutable_AddressableDevices) X(LoadedExecutable_Delete) \
  X(LoadedExecutable_IsDeleted) X(LoadedExecutable_Execute) X(Executable_DeserializeAndLoad) \
  X(LoadedExecutable_Fingerprint) X(Buffer_Destroy) X(Buffer_ElementType) X(Buffer_Dimensions) \
  X(Buffer_UnpaddedDimensions) X(Buffer_DynamicDimensionIndices) X(Buffer_GetMemoryLayout) \
  X(Buffer_OnDeviceSizeInBytes) X(Buffer_Device) X(Buffer_Memory) X(Buffer_Delete) X(Buffer_IsDeleted) \
  X(Buffer_CopyToDevice) X(Buffer_ToHostBuffer) X(Buffer_IsOnCpu) X(Buffer_ReadyEvent) X(Buffer_UnsafePointer) \
  X(Buffer_IncreaseExternalReferenceCount) X(Buffer_DecreaseExternalReferenceCount) \
  X(Buffer_OpaqueDeviceMemoryDataPointer) X(CopyToDeviceStream_Destroy) X(CopyToDeviceStream_AddChunk) \
  X(CopyToDeviceStream_TotalBytes) X(CopyToDeviceStream_GranuleSize) X(CopyToDeviceStream_CurrentBytes) \
  X(TopologyDescription_Create) X(TopologyDescription_Destroy) X(TopologyDescription_PlatformName) \
  X(TopologyDescription_PlatformVersion) X(TopologyDescription_GetDeviceDescriptions) \
  X(TopologyDescription_Serialize) X(TopologyDescription_Attributes) X(Compile) X(Executable_OutputElementTypes) \
  X(Executable_OutputDimensions) X(Buffer_CopyToMemory) X(Client_CreateViewOfDeviceBuffer) X(Executable_Fingerprint) \
  X(Client_TopologyDescription) X(Executable_GetCompiledMemoryStats) X(Memory_Kind_Id) X(ExecuteContext_Create) \
  X(ExecuteContext_Destroy) X(Buffer_CopyRawToHost) X(AsyncHostToDeviceTransferManager_Destroy) \
  X(AsyncHostToDeviceTransferManager_TransferData) X(Client_CreateBuffersForAsyncHostToDevice) \
  X(AsyncHostToDeviceTransferManager_RetrieveBuffer) X(AsyncHostToDeviceTransferManager_Device) \
  X(AsyncHostToDeviceTransferManager_BufferCount) X(AsyncHostToDeviceTransferManager_BufferSize) \
  X(AsyncHostToDeviceTransferManager_SetBufferError) X(AsyncHostToDeviceTransferManager_AddMetadata) X(Client_DmaMap) \
  X(Client_DmaUnmap) X(Client_CreateUninitializedBuffer) X(Client_UpdateGlobalProcessInfo) \
  X(TopologyDescription_Deserialize) X(Client_CreateAliasBuffer) X(Client_FulfillAliasBuffer) \
  X(LoadedExecutable_GetDeviceAssignment) X(Client_CreateErrorBuffer) \
  X(AsyncHostToDeviceTransferManager_TransferLiteral) X(Buffer_CopyRawToHostFuture) X(Device_PoisonExecution) \
  X(Device_CreateAsyncTrackingEvent) X(AsyncTrackingEvent_Destroy) X(Executable_GetCompileOptions) \
  X(Buffer_DonateWithControlDependency) X(Event_Create) X(Event_Set) X(Device_GetAttributes) X(Client_Load) \
  X(LoadedExecutable_AddressableDeviceLogicalIds) X(Buffer_Bitcast) X(Error_ForEachPayload) \
  X(TopologyDescription_Fingerprint) X(Executable_ParameterMemoryKinds) X(Device_ClearMemoryStats) \
  X(TopologyDescription_MakeCanonicalShapeForMemorySpace) X(TopologyDescription_GetMemorySpaceKindIds)

#define PJRT_DECLARE_ARGS(call) struct PJRT_##call##_Args;
#define PJRT_SLOT(call) PJRT_Error* (*PJRT_##call)(struct PJRT_##call##_Args* args);
PJRT_CALLS(PJRT_DECLARE_ARGS)

PJRT_STRUCT(PJRT_Api_Version, int major_version; int minor_version;);
PJRT_STRUCT(PJRT_Api, PJRT_Api_Version pjrt_api_version; void (*PJRT_Error_Destroy)(PJRT_Error_Destroy_Args* args);
            void (*PJRT_Error_Message)(PJRT_Error_Message_Args* args); PJRT_CALLS(PJRT_SLOT));

/* The layouts extension */
PJRT_ARGS(Layouts_MemoryLayout_Destroy, PJRT_Layouts_MemoryLayout* layout;);
PJRT_ARGS(Layouts_MemoryLayout_Serialize, PJRT_Layouts_MemoryLayout* layout; const char* serialized_bytes;
          size_t serialized_bytes_size; PJRT_Storage* serialized_layout;
          PJRT_StorageDeleter serialized_layout_deleter;);
PJRT_ARGS(Layouts_PJRT_Client_GetDefaultLayout, PJRT_Client* client; PJRT_Buffer_Type type; const int64_t* dims;
          size_t num_dims; PJRT_Layouts_MemoryLayout* layout;);
PJRT_ARGS(Layouts_PJRT_Buffer_MemoryLayout, PJRT_Buffer* buffer; PJRT_Layouts_MemoryLayout* layout;);
PJRT_ARGS(Layouts_PJRT_Topology_GetDefaultLayout, PJRT_TopologyDescription* topology_description;
          PJRT_Buffer_Type type; const int64_t* dims; size_t num_dims; PJRT_Layouts_MemoryLayout* layout;);
/* The layouts of these two belong to the executable. */
PJRT_ARGS(Layouts_PJRT_Executable_GetOutputLayouts, PJRT_Executable* executable; size_t num_outputs;
          PJRT_Layouts_MemoryLayout* const* layouts;);
PJRT_ARGS(Layouts_PJRT_Executable_GetParameterLayouts, PJRT_Executable* executable; size_t num_parameters;
          PJRT_Layouts_MemoryLayout* const* layouts;);
typedef struct PJRT_Layouts_Extension {
  PJRT_Extension_Base base;
  PJRT_SLOT(Layouts_MemoryLayout_Destroy)
  PJRT_SLOT(Layouts_MemoryLayout_Serialize)
  PJRT_SLOT(Layouts_PJRT_Client_GetDefaultLayout)
  PJRT_SLOT(Layouts_PJRT_Buffer_MemoryLayout)
  PJRT_SLOT(Layouts_PJRT_Topology_GetDefaultLayout)
  PJRT_SLOT(Layouts_PJRT_Executable_GetOutputLayouts)
  PJRT_SLOT(Layouts_PJRT_Executable_GetParameterLayouts)
} PJRT_Layouts_Extension;

/* The shardings extension */
PJRT_ARGS(Shardings_PJRT_Executable_ParameterShardings, PJRT_Executable* executable; size_t num_parameters;
          const char* const* shardings; const size_t* sharding_sizes;);
PJRT_ARGS(Shardings_PJRT_Executable_OutputShardings, PJRT_Executable* executable; size_t num_outputs;
          const char* const* shardings; const size_t* sharding_sizes;);
typedef struct PJRT_Shardings_Extension {
  PJRT_Extension_Base base;
  PJRT_SLOT(Shardings_PJRT_Executable_ParameterShardings)
  PJRT_SLOT(Shardings_PJRT_Executable_OutputShardings)
} PJRT_Shardings_Extension;

/* The profiler extension. Its errors are opaque to the host, and Pumice's are PJRT's. */
typedef struct PLUGIN_Profiler PLUGIN_Profiler;
#define PLUGIN_PROFILER_ARGS(call, fields) \
  typedef struct PLUGIN_Profiler_##call##_Args { size_t struct_size; fields } PLUGIN_Profiler_##call##_Args
PLUGIN_PROFILER_ARGS(Error_Destroy, void* priv; PJRT_Error* error;);
PLUGIN_PROFILER_ARGS(Error_Message, void* priv; const PJRT_Error* error; const char* message; size_t message_size;);
PLUGIN_PROFILER_ARGS(Error_GetCode, void* priv; const PJRT_Error* error; int code;);
PLUGIN_PROFILER_ARGS(Create, const char* options; size_t options_size; PLUGIN_Profiler* profiler;);
PLUGIN_PROFILER_ARGS(Destroy, PLUGIN_Profiler* profiler;);
PLUGIN_PROFILER_ARGS(Start, PLUGIN_Profiler* profiler;);
PLUGIN_PROFILER_ARGS(Stop, PLUGIN_Profiler* profiler;);
PLUGIN_PROFILER_ARGS(CollectData, PLUGIN_Profiler* profiler; uint8_t* buffer; size_t buffer_size_in_bytes;);
/* It must not grow: JAX 0.10 crashes on a table of any other size, and later ones take this one too. */
typedef struct PLUGIN_Profiler_Api {
  size_t struct_size;
  void* priv;
  void (*error_destroy)(PLUGIN_Profiler_Error_Destroy_Args* args);
  void (*error_message)(PLUGIN_Profiler_Error_Message_Args* args);
  PJRT_Error* (*error_get_code)(PLUGIN_Profiler_Error_GetCode_Args* args);
  PJRT_Error* (*create)(PLUGIN_Profiler_Create_Args* args);
  PJRT_Error* (*destroy)(PLUGIN_Profiler_Destroy_Args* args);
  PJRT_Error* (*start)(PLUGIN_Profiler_Start_Args* args);
  PJRT_Error* (*stop)(PLUGIN_Profiler_Stop_Args* args);
  PJRT_Error* (*collect_data)(PLUGIN_Profiler_CollectData_Args* args);
} PLUGIN_Profiler_Api;
typedef struct PJRT_Profiler_Extension {
  PJRT_Extension_Base base;
  PLUGIN_Profiler_Api* profiler_api;
  int64_t traceme_context_id;
} PJRT_Profiler_Extension;
/* clang-format on */

/* The library's one symbol. */
const PJRT_Api* GetPjrtApi(void);

#ifdef __cplusplus
}
#endif

#endif

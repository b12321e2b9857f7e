/* The parts of the PJRT C API that several calls share, declared from the layouts of version 0.104.
 *
 * Every call takes one struct of arguments, which is declared inside the function that serves it.
 * PJRT's errors are our statuses, and its events are ours. */
#ifndef PLAIT_PJRT_ABI_H
#define PLAIT_PJRT_ABI_H

#include "base/status.h"

enum { PJRT_MAJOR_VERSION = 0, PJRT_MINOR_VERSION = 104 };

/* The table of calls, in order. */
/* clang-format off */
#define PJRT_CALLS(X) \
  X(Error_Destroy) X(Error_Message) X(Error_GetCode) X(Plugin_Initialize) X(Plugin_Attributes) \
  X(Event_Destroy) X(Event_IsReady) X(Event_Error) X(Event_Await) X(Event_OnReady) \
  X(Client_Create) X(Client_Destroy) X(Client_PlatformName) X(Client_ProcessIndex) \
  X(Client_PlatformVersion) X(Client_Devices) X(Client_AddressableDevices) \
  X(Client_LookupDevice) X(Client_LookupAddressableDevice) X(Client_AddressableMemories) \
  X(Client_Compile) X(Client_DefaultDeviceAssignment) X(Client_BufferFromHostBuffer) \
  X(DeviceDescription_Id) X(DeviceDescription_ProcessIndex) X(DeviceDescription_Attributes) \
  X(DeviceDescription_Kind) X(DeviceDescription_DebugString) X(DeviceDescription_ToString) \
  X(Device_GetDescription) X(Device_IsAddressable) X(Device_LocalHardwareId) \
  X(Device_AddressableMemories) X(Device_DefaultMemory) X(Device_MemoryStats) X(Memory_Id) \
  X(Memory_Kind) X(Memory_DebugString) X(Memory_ToString) X(Memory_AddressableByDevices) \
  X(Executable_Destroy) X(Executable_Name) X(Executable_NumReplicas) X(Executable_NumPartitions) \
  X(Executable_NumOutputs) X(Executable_SizeOfGeneratedCodeInBytes) \
  X(Executable_GetCostAnalysis) X(Executable_OutputMemoryKinds) X(Executable_OptimizedProgram) \
  X(Executable_Serialize) X(LoadedExecutable_Destroy) X(LoadedExecutable_GetExecutable) \
  X(LoadedExecutable_AddressableDevices) X(LoadedExecutable_Delete) \
  X(LoadedExecutable_IsDeleted) X(LoadedExecutable_Execute) X(Executable_DeserializeAndLoad) \
  X(LoadedExecutable_Fingerprint) X(Buffer_Destroy) X(Buffer_ElementType) X(Buffer_Dimensions) \
  X(Buffer_UnpaddedDimensions) X(Buffer_DynamicDimensionIndices) X(Buffer_GetMemoryLayout) \
  X(Buffer_OnDeviceSizeInBytes) X(Buffer_Device) X(Buffer_Memory) X(Buffer_Delete) \
  X(Buffer_IsDeleted) X(Buffer_CopyToDevice) X(Buffer_ToHostBuffer) X(Buffer_IsOnCpu) \
  X(Buffer_ReadyEvent) X(Buffer_UnsafePointer) X(Buffer_IncreaseExternalReferenceCount) \
  X(Buffer_DecreaseExternalReferenceCount) X(Buffer_OpaqueDeviceMemoryDataPointer) \
  X(CopyToDeviceStream_Destroy) X(CopyToDeviceStream_AddChunk) X(CopyToDeviceStream_TotalBytes) \
  X(CopyToDeviceStream_GranuleSize) X(CopyToDeviceStream_CurrentBytes) \
  X(TopologyDescription_Create) X(TopologyDescription_Destroy) \
  X(TopologyDescription_PlatformName) X(TopologyDescription_PlatformVersion) \
  X(TopologyDescription_GetDeviceDescriptions) X(TopologyDescription_Serialize) \
  X(TopologyDescription_Attributes) X(Compile) X(Executable_OutputElementTypes) \
  X(Executable_OutputDimensions) X(Buffer_CopyToMemory) X(Client_CreateViewOfDeviceBuffer) \
  X(Executable_Fingerprint) X(Client_TopologyDescription) X(Executable_GetCompiledMemoryStats) \
  X(Memory_Kind_Id) X(ExecuteContext_Create) X(ExecuteContext_Destroy) X(Buffer_CopyRawToHost) \
  X(AsyncHostToDeviceTransferManager_Destroy) X(AsyncHostToDeviceTransferManager_TransferData) \
  X(Client_CreateBuffersForAsyncHostToDevice) X(AsyncHostToDeviceTransferManager_RetrieveBuffer) \
  X(AsyncHostToDeviceTransferManager_Device) X(AsyncHostToDeviceTransferManager_BufferCount) \
  X(AsyncHostToDeviceTransferManager_BufferSize) \
  X(AsyncHostToDeviceTransferManager_SetBufferError) \
  X(AsyncHostToDeviceTransferManager_AddMetadata) X(Client_DmaMap) X(Client_DmaUnmap) \
  X(Client_CreateUninitializedBuffer) X(Client_UpdateGlobalProcessInfo) \
  X(TopologyDescription_Deserialize) X(Client_CreateAliasBuffer) X(Client_FulfillAliasBuffer) \
  X(LoadedExecutable_GetDeviceAssignment) X(Client_CreateErrorBuffer) \
  X(AsyncHostToDeviceTransferManager_TransferLiteral) X(Buffer_CopyRawToHostFuture) \
  X(Device_PoisonExecution) X(Device_CreateAsyncTrackingEvent) X(AsyncTrackingEvent_Destroy) \
  X(Executable_GetCompileOptions) X(Buffer_DonateWithControlDependency) X(Event_Create) \
  X(Event_Set) X(Device_GetAttributes) X(Client_Load) \
  X(LoadedExecutable_AddressableDeviceLogicalIds) X(Buffer_Bitcast) X(Error_ForEachPayload) \
  X(TopologyDescription_Fingerprint) X(Executable_ParameterMemoryKinds)
/* clang-format on */

#define PJRT_AS_SLOT(name) PJRT_##name,
enum { PJRT_CALLS(PJRT_AS_SLOT) PJRT_CALL_COUNT };

typedef plait_status pjrt_call(void *arguments);

/* What the caller's callbacks are given to make their errors with. */
typedef plait_status pjrt_error_maker(int code, const char *message, size_t size);

typedef struct pjrt_extension {
  size_t struct_size;
  int type;
  const struct pjrt_extension *next;
} pjrt_extension;

/* Starts nearly every struct. An older caller's struct ends early. */
typedef struct {
  size_t struct_size;
  const pjrt_extension *extensions;
} pjrt_header;

#define PJRT_HAS(pointer, field)    \
  ((pointer)->header.struct_size >= \
   offsetof(__typeof__(*(pointer)), field) + sizeof((pointer)->field))

typedef struct {
  pjrt_header header;
  struct {
    pjrt_header header;
    int major, minor;
  } version;
  pjrt_call *calls[PJRT_CALL_COUNT];
} pjrt_api;

/* Not ended by a zero byte. */
typedef struct {
  const char *data;
  size_t size;
} pjrt_string;

typedef struct {
  const int64_t *items;
  size_t count;
} pjrt_ints;

/* An answer that is a list, of whatever the question is about. */
typedef struct {
  const void *items;
  size_t count;
} pjrt_list;

enum { PJRT_VALUE_IS_STRING, PJRT_VALUE_IS_INT, PJRT_VALUE_IS_INTS, PJRT_VALUE_IS_FLOAT };

typedef struct {
  pjrt_header header;
  pjrt_string name;
  int type;
  union {
    const char *string;
    int64_t integer;
    const int64_t *ints;
    float real;
  };
  size_t count;
} pjrt_named_value;

enum { PJRT_LAYOUT_IS_TILED, PJRT_LAYOUT_IS_STRIDED };

typedef struct {
  pjrt_header header;
  union {
    struct {
      pjrt_header header;
      pjrt_ints minor_to_major;
      const int64_t *tile_dims;
      const size_t *tile_ranks;
      size_t tile_count;
    } tiled;
    struct {
      pjrt_header header;
      pjrt_ints byte_strides;
    } strided;
  };
  int type;
} pjrt_layout;

/* Bytes that a call returns, with the means to free them. */
typedef struct {
  pjrt_string bytes;
  void *owner;
  void (*free_owner)(void *owner);
} pjrt_serialized;

PLAIT_EXPORT const pjrt_api *GetPjrtApi(void);

#endif

// The driver functions that only `check` calls: more rows for agent/driver.h.
#pragma once

#define CHECK_CALLS(X)                   \
    X(cuCtxCreate_v2)                    \
    X(cuCtxDestroy_v2)                   \
    X(cuCtxRecordEvent)                  \
    X(cuCtxSynchronize)                  \
    X(cuDeviceGetCount)                  \
    X(cuDevicePrimaryCtxGetState)        \
    X(cuGraphDestroy)                    \
    X(cuGraphExecKernelNodeSetParams_v2) \
    X(cuLibraryGetKernel)                \
    X(cuLibraryLoadData)                 \
    X(cuLibraryUnload)                   \
    X(cuLinkAddData_v2)                  \
    X(cuLinkComplete)                    \
    X(cuLinkCreate_v2)                   \
    X(cuLinkDestroy)                     \
    X(cuMemAddressFree)                  \
    X(cuMemAddressReserve)               \
    X(cuMemAlloc_v2)                     \
    X(cuMemFreeAsync)                    \
    X(cuMemFreeHost)                     \
    X(cuMemFree_v2)                      \
    X(cuMemHostUnregister)               \
    X(cuMemcpyDtoHAsync_v2)              \
    X(cuMemcpyHtoDAsync_v2)              \
    X(cuMemsetD32Async)                  \
    X(cuModuleGetFunction)               \
    X(cuModuleLoadDataEx)                \
    X(cuModuleUnload)                    \
    X(cuParamSetSize)                    \
    X(cuParamSetv)                       \
    X(cuStreamCreate)                    \
    X(cuStreamGetCtx)                    \
    X(cuStreamQuery)                     \
    X(cuStreamSynchronize)

// Sends OpenCL's functions through the loader, here and in OpenCL-CLHPP, so that nothing links to
// the library. To use a function that is not listed, add it: the package will not load until then.
#ifndef GPUGP_OPENCL_FUNCTIONS_H
#define GPUGP_OPENCL_FUNCTIONS_H

#include <CL/opencl.h>

#include "opencl/loader.h"

#define GPUGP_LOADED(name) gpugp::opencl::loaded<decltype(name)>(#name)

#define clBuildProgram GPUGP_LOADED(clBuildProgram)
#define clCreateBuffer GPUGP_LOADED(clCreateBuffer)
#define clCreateCommandQueue GPUGP_LOADED(clCreateCommandQueue)
#define clCreateContext GPUGP_LOADED(clCreateContext)
#define clCreateKernel GPUGP_LOADED(clCreateKernel)
#define clCreateProgramWithBinary GPUGP_LOADED(clCreateProgramWithBinary)
#define clCreateProgramWithSource GPUGP_LOADED(clCreateProgramWithSource)
#define clCreateSubBuffer GPUGP_LOADED(clCreateSubBuffer)
#define clEnqueueBarrierWithWaitList GPUGP_LOADED(clEnqueueBarrierWithWaitList)
#define clEnqueueCopyBuffer GPUGP_LOADED(clEnqueueCopyBuffer)
#define clEnqueueFillBuffer GPUGP_LOADED(clEnqueueFillBuffer)
#define clEnqueueMapBuffer GPUGP_LOADED(clEnqueueMapBuffer)
#define clEnqueueMarkerWithWaitList GPUGP_LOADED(clEnqueueMarkerWithWaitList)
#define clEnqueueNDRangeKernel GPUGP_LOADED(clEnqueueNDRangeKernel)
#define clEnqueueReadBuffer GPUGP_LOADED(clEnqueueReadBuffer)
#define clEnqueueUnmapMemObject GPUGP_LOADED(clEnqueueUnmapMemObject)
#define clEnqueueWriteBuffer GPUGP_LOADED(clEnqueueWriteBuffer)
#define clFinish GPUGP_LOADED(clFinish)
#define clFlush GPUGP_LOADED(clFlush)
#define clGetCommandQueueInfo GPUGP_LOADED(clGetCommandQueueInfo)
#define clGetContextInfo GPUGP_LOADED(clGetContextInfo)
#define clGetDeviceIDs GPUGP_LOADED(clGetDeviceIDs)
#define clGetDeviceInfo GPUGP_LOADED(clGetDeviceInfo)
#define clGetEventInfo GPUGP_LOADED(clGetEventInfo)
#define clGetEventProfilingInfo GPUGP_LOADED(clGetEventProfilingInfo)
#define clGetKernelWorkGroupInfo GPUGP_LOADED(clGetKernelWorkGroupInfo)
#define clGetMemObjectInfo GPUGP_LOADED(clGetMemObjectInfo)
#define clGetPlatformIDs GPUGP_LOADED(clGetPlatformIDs)
#define clGetPlatformInfo GPUGP_LOADED(clGetPlatformInfo)
#define clGetProgramBuildInfo GPUGP_LOADED(clGetProgramBuildInfo)
#define clGetProgramInfo GPUGP_LOADED(clGetProgramInfo)
#define clReleaseCommandQueue GPUGP_LOADED(clReleaseCommandQueue)
#define clReleaseContext GPUGP_LOADED(clReleaseContext)
#define clReleaseDevice GPUGP_LOADED(clReleaseDevice)
#define clReleaseEvent GPUGP_LOADED(clReleaseEvent)
#define clReleaseKernel GPUGP_LOADED(clReleaseKernel)
#define clReleaseMemObject GPUGP_LOADED(clReleaseMemObject)
#define clReleaseProgram GPUGP_LOADED(clReleaseProgram)
#define clRetainCommandQueue GPUGP_LOADED(clRetainCommandQueue)
#define clRetainContext GPUGP_LOADED(clRetainContext)
#define clRetainDevice GPUGP_LOADED(clRetainDevice)
#define clRetainEvent GPUGP_LOADED(clRetainEvent)
#define clRetainKernel GPUGP_LOADED(clRetainKernel)
#define clRetainMemObject GPUGP_LOADED(clRetainMemObject)
#define clRetainProgram GPUGP_LOADED(clRetainProgram)
#define clSetKernelArg GPUGP_LOADED(clSetKernelArg)
#define clWaitForEvents GPUGP_LOADED(clWaitForEvents)

#endif

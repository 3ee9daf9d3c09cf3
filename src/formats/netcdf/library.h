// The functions of libnetcdf that we call.
#pragma once

#include <netcdf.h>
#include <netcdf_mem.h>

#include "formats/shared_library.h"

namespace scidb::formats {

inline const SharedLibrary& netcdf_library() {
  static const SharedLibrary library(SCIDB_NETCDF_LIBRARY);
  return library;
}

SCIDB_LOAD_ON_USE(netcdf_library, nc_close_memio);
SCIDB_LOAD_ON_USE(netcdf_library, nc_create_mem);
SCIDB_LOAD_ON_USE(netcdf_library, nc_def_dim);
SCIDB_LOAD_ON_USE(netcdf_library, nc_def_var);
SCIDB_LOAD_ON_USE(netcdf_library, nc_def_var_fill);
SCIDB_LOAD_ON_USE(netcdf_library, nc_free_string);
SCIDB_LOAD_ON_USE(netcdf_library, nc_get_att);
SCIDB_LOAD_ON_USE(netcdf_library, nc_get_att_string);
SCIDB_LOAD_ON_USE(netcdf_library, nc_get_att_text);
SCIDB_LOAD_ON_USE(netcdf_library, nc_get_vara);
SCIDB_LOAD_ON_USE(netcdf_library, nc_inq_att);
SCIDB_LOAD_ON_USE(netcdf_library, nc_inq_attname);
SCIDB_LOAD_ON_USE(netcdf_library, nc_inq_dim);
SCIDB_LOAD_ON_USE(netcdf_library, nc_inq_dimids);
SCIDB_LOAD_ON_USE(netcdf_library, nc_inq_grpname);
SCIDB_LOAD_ON_USE(netcdf_library, nc_inq_grps);
SCIDB_LOAD_ON_USE(netcdf_library, nc_inq_unlimdims);
SCIDB_LOAD_ON_USE(netcdf_library, nc_inq_user_type);
SCIDB_LOAD_ON_USE(netcdf_library, nc_inq_var);
SCIDB_LOAD_ON_USE(netcdf_library, nc_inq_var_chunking);
SCIDB_LOAD_ON_USE(netcdf_library, nc_inq_var_fill);
SCIDB_LOAD_ON_USE(netcdf_library, nc_inq_varids);
SCIDB_LOAD_ON_USE(netcdf_library, nc_inq_varnatts);
SCIDB_LOAD_ON_USE(netcdf_library, nc_open_mem);
SCIDB_LOAD_ON_USE(netcdf_library, nc_put_att);
SCIDB_LOAD_ON_USE(netcdf_library, nc_put_att_text);
SCIDB_LOAD_ON_USE(netcdf_library, nc_put_vara);
SCIDB_LOAD_ON_USE(netcdf_library, nc_put_vara_string);
SCIDB_LOAD_ON_USE(netcdf_library, nc_set_var_chunk_cache);
SCIDB_LOAD_ON_USE(netcdf_library, nc_strerror);

}  // namespace scidb::formats

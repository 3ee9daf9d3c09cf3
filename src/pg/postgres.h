// The server's basic headers. They define macros such as printf, ERROR and Max, so include this after every standard
// and library header, and put further server headers after it inside extern "C".
#pragma once

extern "C" {
#include <postgres.h>

#include <fmgr.h>
#include <miscadmin.h>
#if PG_VERSION_NUM >= 160000
#include <varatt.h>
#endif
}

#if PG_VERSION_NUM < 150000
#error "scidb_pg needs PostgreSQL 15 or later"
#endif

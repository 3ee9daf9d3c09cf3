// The functions of cairo that we call.
#pragma once

#include <cairo.h>

#include "formats/shared_library.h"

namespace scidb::plot {

inline const formats::SharedLibrary& cairo_library() {
  static const formats::SharedLibrary library("libcairo.so.2");
  return library;
}

SCIDB_LOAD_ON_USE(cairo_library, cairo_clip);
SCIDB_LOAD_ON_USE(cairo_library, cairo_create);
SCIDB_LOAD_ON_USE(cairo_library, cairo_destroy);
SCIDB_LOAD_ON_USE(cairo_library, cairo_fill);
SCIDB_LOAD_ON_USE(cairo_library, cairo_fill_preserve);
SCIDB_LOAD_ON_USE(cairo_library, cairo_font_options_create);
SCIDB_LOAD_ON_USE(cairo_library, cairo_font_options_destroy);
SCIDB_LOAD_ON_USE(cairo_library, cairo_font_options_set_antialias);
SCIDB_LOAD_ON_USE(cairo_library, cairo_get_target);
SCIDB_LOAD_ON_USE(cairo_library, cairo_image_surface_create);
SCIDB_LOAD_ON_USE(cairo_library, cairo_image_surface_create_for_data);
SCIDB_LOAD_ON_USE(cairo_library, cairo_image_surface_get_data);
SCIDB_LOAD_ON_USE(cairo_library, cairo_image_surface_get_stride);
SCIDB_LOAD_ON_USE(cairo_library, cairo_line_to);
SCIDB_LOAD_ON_USE(cairo_library, cairo_mask_surface);
SCIDB_LOAD_ON_USE(cairo_library, cairo_move_to);
SCIDB_LOAD_ON_USE(cairo_library, cairo_new_path);
SCIDB_LOAD_ON_USE(cairo_library, cairo_paint);
SCIDB_LOAD_ON_USE(cairo_library, cairo_rectangle);
SCIDB_LOAD_ON_USE(cairo_library, cairo_restore);
SCIDB_LOAD_ON_USE(cairo_library, cairo_rotate);
SCIDB_LOAD_ON_USE(cairo_library, cairo_save);
SCIDB_LOAD_ON_USE(cairo_library, cairo_select_font_face);
SCIDB_LOAD_ON_USE(cairo_library, cairo_set_dash);
SCIDB_LOAD_ON_USE(cairo_library, cairo_set_fill_rule);
SCIDB_LOAD_ON_USE(cairo_library, cairo_set_font_options);
SCIDB_LOAD_ON_USE(cairo_library, cairo_set_font_size);
SCIDB_LOAD_ON_USE(cairo_library, cairo_set_line_join);
SCIDB_LOAD_ON_USE(cairo_library, cairo_set_line_width);
SCIDB_LOAD_ON_USE(cairo_library, cairo_set_source_rgba);
SCIDB_LOAD_ON_USE(cairo_library, cairo_set_source_surface);
SCIDB_LOAD_ON_USE(cairo_library, cairo_show_text);
SCIDB_LOAD_ON_USE(cairo_library, cairo_status);
SCIDB_LOAD_ON_USE(cairo_library, cairo_status_to_string);
SCIDB_LOAD_ON_USE(cairo_library, cairo_stroke);
SCIDB_LOAD_ON_USE(cairo_library, cairo_surface_destroy);
SCIDB_LOAD_ON_USE(cairo_library, cairo_surface_flush);
SCIDB_LOAD_ON_USE(cairo_library, cairo_text_extents);
SCIDB_LOAD_ON_USE(cairo_library, cairo_translate);

}  // namespace scidb::plot

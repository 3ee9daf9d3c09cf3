#include "plot/picture.h"

#include "engine/runtime.h"
#include "plot/jump_guard.h"

namespace scidb::plot {
namespace {

constexpr int png_compression_level = 3, jpeg_quality = 92;

class JpegEncoder {
 public:
  JpegEncoder() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = &guard_;
    errors_.error_exit = JumpGuard::on_jpeg_error;
    output_.init_destination = [](j_compress_ptr) {};
    output_.term_destination = [](j_compress_ptr) {};
    output_.empty_output_buffer = [](j_compress_ptr jpeg) -> boolean {
      static_cast<JumpGuard*>(jpeg->client_data)->call_back([&] { static_cast<Output*>(jpeg->dest)->grow(); });
      return TRUE;
    };
  }
  JpegEncoder(const JpegEncoder&) = delete;
  JpegEncoder& operator=(const JpegEncoder&) = delete;
  ~JpegEncoder() { jpeg_destroy_compress(&jpeg_); }

  std::string encode(const Picture& picture) {
    output_.grow();
    guard_.run([&] {
      jpeg_create_compress(&jpeg_);
      jpeg_.dest = &output_;
      jpeg_.image_height = picture.height;
      jpeg_.image_width = picture.width;
      jpeg_.input_components = picture.channels;
      jpeg_.in_color_space = picture.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
      jpeg_set_defaults(&jpeg_);
      jpeg_set_quality(&jpeg_, jpeg_quality, TRUE);
      // Colour at half the resolution would smear thin lines.
      jpeg_.comp_info[0].h_samp_factor = jpeg_.comp_info[0].v_samp_factor = 1;
      jpeg_start_compress(&jpeg_, TRUE);
    });
    for (size_t row = 0; row < picture.height; ++row) {
      checkpoint();
      auto* line = const_cast<unsigned char*>(&picture.bytes[row * picture.width * picture.channels]);
      guard_.run([&] { jpeg_write_scanlines(&jpeg_, &line, 1); });
    }
    guard_.run([&] { jpeg_finish_compress(&jpeg_); });
    return output_.file.substr(0, output_.file.size() - output_.free_in_buffer);
  }

 private:
  struct Output : jpeg_destination_mgr {
    void grow() {
      const size_t used = file.size();
      file.resize(2 * used + 4096);
      next_output_byte = reinterpret_cast<JOCTET*>(&file[used]);
      free_in_buffer = file.size() - used;
    }

    std::string file;
  };

  JumpGuard guard_{"cannot write the JPEG file"};
  jpeg_compress_struct jpeg_ = {};
  jpeg_error_mgr errors_ = {};
  Output output_ = {};
};

}  // namespace

struct PngEncoder::State {
  static void pass_on(png_structp png, png_bytep bytes, size_t count) {
    auto& self = *static_cast<State*>(png_get_io_ptr(png));
    self.guard.call_back([&] { self.sink({reinterpret_cast<const char*>(bytes), count}); });
  }

  FunctionRef<void(std::string_view)> sink;
  JumpGuard guard{"cannot write the PNG file"};
  png_structp png = nullptr;
  png_infop info = nullptr;
};

PngEncoder::PngEncoder(FunctionRef<void(std::string_view)> sink) : state_(new State{sink}) {
  state_->png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &state_->guard, JumpGuard::on_png_error, nullptr);
  if (!state_->png) throw std::bad_alloc();
  state_->info = png_create_info_struct(state_->png);
  if (state_->info) return;
  png_destroy_write_struct(&state_->png, nullptr);
  throw std::bad_alloc();
}

PngEncoder::~PngEncoder() { png_destroy_write_struct(&state_->png, &state_->info); }

void PngEncoder::start(size_t height, size_t width, size_t channels, int bits) {
  const int kind = (channels >= 3 ? PNG_COLOR_MASK_COLOR : 0) | (channels % 2 == 0 ? PNG_COLOR_MASK_ALPHA : 0);
  state_->guard.run([&] {
    png_set_write_fn(state_->png, state_.get(), State::pass_on, [](png_structp) {});
    png_set_compression_level(state_->png, png_compression_level);
    png_set_IHDR(state_->png, state_->info, width, height, bits, kind, PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(state_->png, state_->info);
  });
}

size_t PngEncoder::write_rows(std::span<const unsigned char> pixels) {
  const size_t row_bytes = png_get_rowbytes(state_->png, state_->info);
  size_t first = 0;
  for (; first + row_bytes <= pixels.size(); first += row_bytes) {
    checkpoint();
    state_->guard.run([&] { png_write_row(state_->png, &pixels[first]); });
  }
  return first;
}

void PngEncoder::finish() {
  state_->guard.run([&] { png_write_end(state_->png, nullptr); });
}

std::string encode(const Picture& picture, ImageFormat format) {
  if (format == ImageFormat::Jpeg) return JpegEncoder().encode(picture);
  std::string file;
  const auto append = [&](std::string_view bytes) { file += bytes; };
  PngEncoder encoder(append);
  encoder.start(picture.height, picture.width, picture.channels, 8);
  encoder.write_rows(picture.bytes);
  encoder.finish();
  return file;
}

}  // namespace scidb::plot

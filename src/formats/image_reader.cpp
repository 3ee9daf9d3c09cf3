#include <algorithm>

#include "formats/image.h"
#include "formats/import.h"
#include "plot/jump_guard.h"

namespace scidb::formats {
namespace {

using plot::JumpGuard;

struct ImageShape {
  size_t row_bytes() const { return width * channels * width_of(type); }

  size_t height = 0, width = 0, channels = 0;
  TypeId type = TypeId::UInt8;
};

class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  virtual ImageShape read_header() = 0;
  // How many rows can be read at a time, if `wanted` cannot.
  virtual size_t band_height(size_t wanted) const { return wanted; }
  // The next rows, with the channels of a pixel side by side.
  virtual void read_rows(size_t count, unsigned char* into) = 0;
};

class PngDecoder final : public Decoder {
 public:
  explicit PngDecoder(std::string_view file) : rest_(file) {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, &guard_, JumpGuard::on_png_error,
                                  [](png_structp, const char*) {});
    if (!png_) throw std::bad_alloc();
    info_ = png_create_info_struct(png_);
    if (info_) return;
    png_destroy_read_struct(&png_, nullptr, nullptr);
    throw std::bad_alloc();
  }
  ~PngDecoder() override { png_destroy_read_struct(&png_, &info_, nullptr); }

  ImageShape read_header() override {
    guard_.run([&] {
      png_set_read_fn(png_, this, take_bytes);
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png_, info_);
      png_set_expand(png_);
      png_set_swap(png_);
      passes_ = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    return shape_ = {png_get_image_height(png_, info_), png_get_image_width(png_, info_), png_get_channels(png_, info_),
                     png_get_bit_depth(png_, info_) == 16 ? TypeId::UInt16 : TypeId::UInt8};
  }

  size_t band_height(size_t wanted) const override { return passes_ > 1 ? shape_.height : wanted; }

  void read_rows(size_t count, unsigned char* into) override {
    for (size_t step = 0; step < passes_ * count; ++step) {
      checkpoint();
      guard_.run([&] { png_read_row(png_, into + step % count * shape_.row_bytes(), nullptr); });
    }
    if ((rows_read_ += count) == shape_.height) guard_.run([&] { png_read_end(png_, nullptr); });
  }

 private:
  static void take_bytes(png_structp png, png_bytep into, size_t count) {
    auto& self = *static_cast<PngDecoder*>(png_get_io_ptr(png));
    if (count > self.rest_.size()) png_error(png, "it is truncated");
    self.guard_.call_back([] { checkpoint(); });
    self.rest_.remove_prefix(self.rest_.copy(reinterpret_cast<char*>(into), count));
  }

  JumpGuard guard_{"invalid PNG file"};
  std::string_view rest_;
  png_structp png_;
  png_infop info_;
  ImageShape shape_;
  size_t passes_ = 1, rows_read_ = 0;
};

class JpegDecoder final : public Decoder {
 public:
  explicit JpegDecoder(std::string_view file) : file_(file) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = &guard_;
    errors_.error_exit = JumpGuard::on_jpeg_error;
    // libjpeg only warns of a truncated or damaged file, and makes up the rest.
    errors_.emit_message = [](j_common_ptr jpeg, int level) {
      if (level < 0) JumpGuard::on_jpeg_error(jpeg);
    };
    progress_.progress_monitor = [](j_common_ptr jpeg) {
      static_cast<JumpGuard*>(jpeg->client_data)->call_back([] { checkpoint(); });
    };
  }
  ~JpegDecoder() override { jpeg_destroy_decompress(&jpeg_); }

  ImageShape read_header() override {
    guard_.run([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(file_.data()), file_.size());
      jpeg_read_header(&jpeg_, TRUE);
    });
    if (jpeg_.out_color_space != JCS_GRAYSCALE && jpeg_.out_color_space != JCS_RGB) {
      throw error(sqlstate::not_supported, "a JPEG file must be gray or RGB, not CMYK");
    }
    return shape_ = {jpeg_.image_height, jpeg_.image_width, static_cast<size_t>(jpeg_.num_components)};
  }

  void read_rows(size_t count, unsigned char* into) override {
    if (!coefficients_) {
      coefficients_.emplace(jpeg_has_multiple_scans(&jpeg_) ? shape_.height * shape_.row_bytes() * sizeof(JCOEF) : 0);
      guard_.run([&] { jpeg_start_decompress(&jpeg_); });
    }
    for (size_t row = 0; row < count; ++row) {
      unsigned char* line = into + row * shape_.row_bytes();
      guard_.run([&] { jpeg_read_scanlines(&jpeg_, &line, 1); });
    }
  }

 private:
  JumpGuard guard_{"invalid JPEG file"};
  std::string_view file_;
  jpeg_decompress_struct jpeg_ = {};
  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {};
  ImageShape shape_;
  std::optional<Reservation> coefficients_;
};

std::unique_ptr<Decoder> decoder_for(std::string_view file) {
  if (file.starts_with("\x89PNG")) return std::make_unique<PngDecoder>(file);
  if (file.starts_with("\xff\xd8")) return std::make_unique<JpegDecoder>(file);
  throw error(sqlstate::bad_file_format, "the file is neither a PNG nor a JPEG");
}

Schema image_schema(const ImageShape& shape) {
  Schema schema = {
      {}, {{"y", {0, static_cast<int64_t>(shape.height) - 1}}, {"x", {0, static_cast<int64_t>(shape.width) - 1}}}};
  if (shape.channels < 3) schema.attributes = {{"gray", shape.type, false}};
  if (shape.channels >= 3)
    schema.attributes = {{"red", shape.type, false}, {"green", shape.type, false}, {"blue", shape.type, false}};
  if (shape.channels % 2 == 0) schema.attributes.push_back({"alpha", shape.type, false});
  return schema;
}

Tile split_channels(const ImageShape& shape, const unsigned char* pixels, Range rows) {
  Tile tile = Tile::dense({rows, {0, static_cast<int64_t>(shape.width) - 1}});
  for (size_t channel = 0; channel < shape.channels; ++channel) {
    const Column& column = tile.columns.emplace_back(Column::allocate(shape.type, tile.size));
    with_width(width_of(shape.type), [&]<class T>(T) {
      const T* in = reinterpret_cast<const T*>(pixels) + channel;
      for (size_t pixel = 0; pixel < tile.size; ++pixel) column.data<T>()[pixel] = in[pixel * shape.channels];
    });
  }
  return tile;
}

NodePtr decode_image(std::string_view file, const Schema& schema) {
  const std::unique_ptr<Decoder> decoder = decoder_for(file);
  const ImageShape shape = decoder->read_header();
  const size_t tile_height = std::max<size_t>(1, static_cast<size_t>(chunk_cells) / shape.width);
  const size_t band_height = decoder->band_height(tile_height);
  const Buffer band = Buffer::allocate(band_height, shape.row_bytes());
  const auto tiles = std::make_shared<TileStore>();
  for (size_t top = 0; top < shape.height; top += tile_height) {
    checkpoint();
    if (top % band_height == 0) decoder->read_rows(std::min(band_height, shape.height - top), band.as<unsigned char>());
    const Range rows = {static_cast<int64_t>(top), static_cast<int64_t>(std::min(top + tile_height, shape.height)) - 1};
    tiles->add(split_channels(shape, band.as<unsigned char>() + top % band_height * shape.row_bytes(), rows));
  }
  return make_stored_tiles(schema, tiles);
}

}  // namespace

plot::Picture read_picture(std::string_view file, size_t most_pixels) {
  const std::unique_ptr<Decoder> decoder = decoder_for(file);
  const ImageShape shape = decoder->read_header();
  if (shape.height * shape.width > most_pixels) {
    throw error(sqlstate::limit_exceeded, "it is {} by {} pixels, and the limit is {} in all", shape.width,
                shape.height, most_pixels);
  }
  plot::Picture picture(shape.height, shape.width, shape.channels);
  Vector<uint16_t> deep(shape.type == TypeId::UInt16 ? picture.bytes.size() : 0);
  decoder->read_rows(shape.height, deep.empty() ? picture.bytes.data() : reinterpret_cast<unsigned char*>(deep.data()));
  std::transform(deep.begin(), deep.end(), picture.bytes.begin(), [](uint16_t level) { return level >> 8; });
  return picture;
}

NodePtr read_image(const InputFile& file) {
  const Bytes bytes = file.read_up_to(0, file.size());
  return make_import("read_image", image_schema(decoder_for(bytes.view())->read_header()),
                     [bytes](const Schema& schema) { return decode_image(bytes.view(), schema); });
}

}  // namespace scidb::formats

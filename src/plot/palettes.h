// The numbers behind the names of colours and of colour maps.
#pragma once

#include <string_view>

namespace scidb::plot {

struct Palette {
  std::string_view name;
  std::string_view stops;  // evenly spaced, each as six hexadecimal digits and a blank
};

inline constexpr Palette palettes[] = {
    // By Nathaniel Smith, Stefan van der Walt and Eric Firing, in the public domain.
    {"viridis",
     "440154 470d60 48186a 482374 472d7b 453681 424086 3f4989 3b528b 375a8d 33638d 2f6a8e 2c728e 297a8e "
     "26818e 23898e 21908c 1f988b 1f9f88 21a685 28ae80 31b57b 3ebc74 4cc26c 5dc963 6ece58 82d34c 96d83f "
     "abdc32 c0df24 d5e21a eae51a fde725"},
    {"plasma",
     "0d0887 220690 310596 3f049c 4c02a1 5901a5 6600a7 7201a8 7e03a8 8909a6 9511a2 9f1a9c a92396 b22c8e "
     "bb3587 c33e80 cb4778 d25071 d9596a e06263 e66c5c eb7555 f07f4f f48a48 f89441 fb9f3a fdab33 feb72d "
     "fdc328 fcd025 f9dd25 f5eb27 f0f921"},
    {"inferno",
     "000004 040312 0b0724 150b37 210c4a 2e0a5a 3c0965 4a0c6b 57106d 63146e 70196e 7d1e6d 89226a 962766 "
     "a32b61 af315c bb3755 c63e4d d14644 db4f3b e35932 eb6528 f1711e f67f14 f98d0a fb9c06 fcab0f fbba1f "
     "f9ca32 f5d949 f2e865 f3f586 fcffa4"},
    {"magma",
     "000004 030311 0a0822 130d33 1d1146 28115a 36106a 430f76 50127c 5d177f 691c81 762181 822681 8f2a81 "
     "9c2e7f a9327d b63779 c33b75 cf4170 db486a e65163 ee5c5e f5695c f9785d fb8761 fd9668 fea571 feb47b "
     "fec387 fed194 fde0a2 fceeb0 fcfdbf"},
    // By Jamie Nuñez and others, Anton Mikhailov, and Kenneth Moreland.
    {"cividis",
     "00224e 00285b 002e6a 043371 1a386f 273e6e 32436d 3b496c 434e6c 4b546c 52596d 5a5f6e 61656f 686a71 "
     "6f7073 757676 7c7b78 848179 8b8778 938d78 9b9376 a39a75 aba072 b3a670 bbad6c c3b469 ccba64 d4c15f "
     "ddc958 e6d051 efd748 f8df3c fee838"},
    {"turbo",
     "30123b 392a73 4040a1 4456c7 466be3 467ff6 4293ff 37a7fa 29bbec 1dcdd8 18dcc3 1ee8b0 31f299 4cf97e "
     "6bfd64 8aff4d a3fd3c b8f735 cced34 dee037 edd03a f8c03a fdae35 fe982c fb8022 f56817 ec520f e04009 "
     "d23105 c02302 ac1701 950d01 7a0403"},
    {"coolwarm",
     "3b4cc0 445acc 4d68d7 5775e1 6282ea 6c8ef1 779af7 82a5fb 8db0fe 98b9ff a3c2ff aec9fd b8d0f9 c2d5f4 "
     "ccd9ee d5dbe6 dddddd e5d8d1 ecd3c5 f1ccb9 f5c4ad f7bba0 f7b194 f7a687 f49a7b f18d6f ec7f63 e57058 "
     "de604d d55042 cb3e38 c0282f b40426"},
    // ColorBrewer, by Cynthia Brewer.
    {"Blues", "f7fbff deebf7 c6dbef 9ecae1 6baed6 4292c6 2171b5 08519c 08306b"},
    {"BuGn", "f7fcfd e5f5f9 ccece6 99d8c9 66c2a4 41ae76 238b45 006d2c 00441b"},
    {"BuPu", "f7fcfd e0ecf4 bfd3e6 9ebcda 8c96c6 8c6bb1 88419d 810f7c 4d004b"},
    {"GnBu", "f7fcf0 e0f3db ccebc5 a8ddb5 7bccc4 4eb3d3 2b8cbe 0868ac 084081"},
    {"Greens", "f7fcf5 e5f5e0 c7e9c0 a1d99b 74c476 41ab5d 238b45 006d2c 00441b"},
    {"Greys", "ffffff f0f0f0 d9d9d9 bdbdbd 969696 737373 525252 252525 000000"},
    {"Oranges", "fff5eb fee6ce fdd0a2 fdae6b fd8d3c f16913 d94801 a63603 7f2704"},
    {"OrRd", "fff7ec fee8c8 fdd49e fdbb84 fc8d59 ef6548 d7301f b30000 7f0000"},
    {"PuBu", "fff7fb ece7f2 d0d1e6 a6bddb 74a9cf 3690c0 0570b0 045a8d 023858"},
    {"PuBuGn", "fff7fb ece2f0 d0d1e6 a6bddb 67a9cf 3690c0 02818a 016c59 014636"},
    {"PuRd", "f7f4f9 e7e1ef d4b9da c994c7 df65b0 e7298a ce1256 980043 67001f"},
    {"Purples", "fcfbfd efedf5 dadaeb bcbddc 9e9ac8 807dba 6a51a3 54278f 3f007d"},
    {"RdPu", "fff7f3 fde0dd fcc5c0 fa9fb5 f768a1 dd3497 ae017e 7a0177 49006a"},
    {"Reds", "fff5f0 fee0d2 fcbba1 fc9272 fb6a4a ef3b2c cb181d a50f15 67000d"},
    {"YlGn", "ffffe5 f7fcb9 d9f0a3 addd8e 78c679 41ab5d 238443 006837 004529"},
    {"YlGnBu", "ffffd9 edf8b1 c7e9b4 7fcdbb 41b6c4 1d91c0 225ea8 253494 081d58"},
    {"YlOrBr", "ffffe5 fff7bc fee391 fec44f fe9929 ec7014 cc4c02 993404 662506"},
    {"YlOrRd", "ffffcc ffeda0 fed976 feb24c fd8d3c fc4e2a e31a1c bd0026 800026"},
    {"BrBG", "543005 8c510a bf812d dfc27d f6e8c3 f5f5f5 c7eae5 80cdc1 35978f 01665e 003c30"},
    {"PiYG", "8e0152 c51b7d de77ae f1b6da fde0ef f7f7f7 e6f5d0 b8e186 7fbc41 4d9221 276419"},
    {"PRGn", "40004b 762a83 9970ab c2a5cf e7d4e8 f7f7f7 d9f0d3 a6dba0 5aae61 1b7837 00441b"},
    {"PuOr", "7f3b08 b35806 e08214 fdb863 fee0b6 f7f7f7 d8daeb b2abd2 8073ac 542788 2d004b"},
    {"RdBu", "67001f b2182b d6604d f4a582 fddbc7 f7f7f7 d1e5f0 92c5de 4393c3 2166ac 053061"},
    {"RdGy", "67001f b2182b d6604d f4a582 fddbc7 ffffff e0e0e0 bababa 878787 4d4d4d 1a1a1a"},
    {"RdYlBu", "a50026 d73027 f46d43 fdae61 fee090 ffffbf e0f3f8 abd9e9 74add1 4575b4 313695"},
    {"RdYlGn", "a50026 d73027 f46d43 fdae61 fee08b ffffbf d9ef8b a6d96a 66bd63 1a9850 006837"},
    {"Spectral", "9e0142 d53e4f f46d43 fdae61 fee08b ffffbf e6f598 abdda4 66c2a5 3288bd 5e4fa2"},
    // The traditional ramps.
    {"gray", "000000 ffffff"},
    {"binary", "ffffff 000000"},
    {"bone", "000000 1c1c27 38384e 545574 707b8f 8ba1ab a8c7c7 d3e3e3 ffffff"},
    {"copper",
     "000000 140c08 271910 3b2518 4f3220 623e28 764b30 8a5738 9d643f b17047 c57d4f d98957 ec955f ffa267 "
     "ffae6f ffbb77 ffc77f"},
    {"hot",
     "0b0000 200000 340000 490000 5e0000 730000 880000 9d0000 b20000 c70000 dc0000 f10000 ff0700 ff1c00 "
     "ff3000 ff4500 ff5a00 ff6f00 ff8400 ff9900 ffae00 ffc300 ffd800 ffed00 ffff04 ffff23 ffff43 ffff62 "
     "ffff81 ffffa1 ffffc0 ffffe0 ffffff"},
    {"afmhot", "000000 800000 ff8000 ffff80 ffffff"},
    {"cool", "00ffff ff00ff"},
    {"spring", "ff00ff ffff00"},
    {"summer", "008066 ffff66"},
    {"autumn", "ff0000 ffff00"},
    {"winter", "0000ff 00ff80"},
    {"bwr", "0000ff ffffff ff0000"},
    {"seismic", "00004c 0000ff ffffff ff0000 800000"},
    {"jet",
     "000080 0000a4 0000c8 0000ec 0000ff 0020ff 0040ff 0060ff 0080ff 009fff 00bfff 00dffc 15ffe2 2effc9 "
     "48ffaf 62ff95 7bff7b 95ff62 afff48 c9ff2e e2ff15 fcf000 ffd200 ffb500 ff9700 ff7a00 ff5c00 ff3f00 "
     "ff2100 ec0400 c80000 a40000 800000"},
    {"rainbow",
     "8000ff 6032fe 4062fa 208ef4 00b4ec 20d4e1 40ecd4 60fac5 80ffb4 9ffaa2 bfec8e dfd478 ffb462 ff8e4a "
     "ff6232 ff3219 ff0000"},
    {"hsv",
     "ff0000 ff2f00 ff5e00 ff8d00 ffbc00 ffeb00 e4ff00 b5ff00 85ff00 56ff00 27ff00 03ff0a 00ff37 00ff66 "
     "00ff95 00ffc4 00fff3 00dcff 00adff 007eff 004fff 0020ff 0f00ff 3f00ff 6e00ff 9d00ff cc00ff f800fd "
     "ff00d4 ff00a5 ff0076 ff0047 ff0018"},
    {"terrain",
     "333399 2255bb 1177dd 0099ff 00b2b2 00cc66 33d670 66e07a 99eb85 ccf58f ffff99 e6de8b ccbe7d b29d70 "
     "997c62 805c54 997c76 b29d98 ccbebb e6dedd ffffff"},
    {"ocean",
     "008000 007408 006810 005c18 005020 004428 003830 002c38 002040 001448 000850 000458 001060 001c68 "
     "002870 003478 004080 004c87 00588f 006497 00709f 007ca7 1087af 2893b7 409fbf 58abc7 70b7cf 87c3d7 "
     "9fcfdf b7dbe7 cfe7ef e7f3f7 ffffff"},
};

// Of CSS Color Module Level 4: a blank, the name, `#` and six hexadecimal digits.
inline constexpr std::string_view css_colours =
    " aliceblue#f0f8ff antiquewhite#faebd7 aqua#00ffff aquamarine#7fffd4 azure#f0ffff beige#f5f5dc bisque#ffe4c4"
    " black#000000 blanchedalmond#ffebcd blue#0000ff blueviolet#8a2be2 brown#a52a2a burlywood#deb887 cadetblue#5f9ea0"
    " chartreuse#7fff00 chocolate#d2691e coral#ff7f50 cornflowerblue#6495ed cornsilk#fff8dc crimson#dc143c cyan#00ffff"
    " darkblue#00008b darkcyan#008b8b darkgoldenrod#b8860b darkgray#a9a9a9 darkgreen#006400 darkgrey#a9a9a9"
    " darkkhaki#bdb76b darkmagenta#8b008b darkolivegreen#556b2f darkorange#ff8c00 darkorchid#9932cc darkred#8b0000"
    " darksalmon#e9967a darkseagreen#8fbc8f darkslateblue#483d8b darkslategray#2f4f4f darkslategrey#2f4f4f"
    " darkturquoise#00ced1 darkviolet#9400d3 deeppink#ff1493 deepskyblue#00bfff dimgray#696969 dimgrey#696969"
    " dodgerblue#1e90ff firebrick#b22222 floralwhite#fffaf0 forestgreen#228b22 fuchsia#ff00ff gainsboro#dcdcdc"
    " ghostwhite#f8f8ff gold#ffd700 goldenrod#daa520 gray#808080 green#008000 greenyellow#adff2f grey#808080"
    " honeydew#f0fff0 hotpink#ff69b4 indianred#cd5c5c indigo#4b0082 ivory#fffff0 khaki#f0e68c lavender#e6e6fa"
    " lavenderblush#fff0f5 lawngreen#7cfc00 lemonchiffon#fffacd lightblue#add8e6 lightcoral#f08080 lightcyan#e0ffff"
    " lightgoldenrodyellow#fafad2 lightgray#d3d3d3 lightgreen#90ee90 lightgrey#d3d3d3 lightpink#ffb6c1"
    " lightsalmon#ffa07a lightseagreen#20b2aa lightskyblue#87cefa lightslategray#778899 lightslategrey#778899"
    " lightsteelblue#b0c4de lightyellow#ffffe0 lime#00ff00 limegreen#32cd32 linen#faf0e6 magenta#ff00ff maroon#800000"
    " mediumaquamarine#66cdaa mediumblue#0000cd mediumorchid#ba55d3 mediumpurple#9370db mediumseagreen#3cb371"
    " mediumslateblue#7b68ee mediumspringgreen#00fa9a mediumturquoise#48d1cc mediumvioletred#c71585"
    " midnightblue#191970 mintcream#f5fffa mistyrose#ffe4e1 moccasin#ffe4b5 navajowhite#ffdead navy#000080"
    " oldlace#fdf5e6 olive#808000 olivedrab#6b8e23 orange#ffa500 orangered#ff4500 orchid#da70d6 palegoldenrod#eee8aa"
    " palegreen#98fb98 paleturquoise#afeeee palevioletred#db7093 papayawhip#ffefd5 peachpuff#ffdab9 peru#cd853f"
    " pink#ffc0cb plum#dda0dd powderblue#b0e0e6 purple#800080 rebeccapurple#663399 red#ff0000 rosybrown#bc8f8f"
    " royalblue#4169e1 saddlebrown#8b4513 salmon#fa8072 sandybrown#f4a460 seagreen#2e8b57 seashell#fff5ee"
    " sienna#a0522d silver#c0c0c0 skyblue#87ceeb slateblue#6a5acd slategray#708090 slategrey#708090 snow#fffafa"
    " springgreen#00ff7f steelblue#4682b4 tan#d2b48c teal#008080 thistle#d8bfd8 tomato#ff6347 turquoise#40e0d0"
    " violet#ee82ee wheat#f5deb3 white#ffffff whitesmoke#f5f5f5 yellow#ffff00 yellowgreen#9acd32";

}  // namespace scidb::plot

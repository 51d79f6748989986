{
 "version": 1,
 "keyId": "9120b1fd42d67da3",
 "signature": "fcU+5+0dxAhrQx+rnO9xbsvw0luO32+4QY8orWTwXS68FxL4ChoPSLKCIS59O6Sbtgg2Wu+v6Ygw82/9u2ggCg=="
}

# The Python packages, from the same wheels as the image's lock. `make lock` updates the list.
{
  lib,
  stdenv,
  autoPatchelfHook,
  fetchPypi,
  interpreter,
  unzip,
  zlib,
}:
let
  locked = (lib.importJSON ./wheels.json).${stdenv.hostPlatform.system};
in
interpreter.pkgs.toPythonModule (
  stdenv.mkDerivation {
    name = "fumehood-libraries";
    wheels = map (wheel: fetchPypi (wheel // { format = "wheel"; })) locked;
    nativeBuildInputs = [
      autoPatchelfHook
      interpreter
      unzip
    ];
    buildInputs = [
      stdenv.cc.cc.lib
      zlib
    ];
    dontUnpack = true;
    dontStrip = true;
    installPhase = ''
      site=$out/${interpreter.sitePackages}
      mkdir -p $site
      for wheel in $wheels; do
        unzip -qo $wheel -d $site
      done
      # Playwright's own node does not run on Nix. PLAYWRIGHT_NODEJS_PATH names another.
      rm -rf $site/playwright/driver/node $site/*.data
      python -m compileall -q --invalidation-mode unchecked-hash $site
    '';
  }
)

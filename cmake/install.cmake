# What a package holds. tools/install.sh adds the libraries for a prefix that has no package manager.

# Not install(TARGETS): it ends the built program's RPATH with an empty entry, which means the working folder.
install(PROGRAMS $<TARGET_FILE:slipway> DESTINATION bin)
install(FILES src/cli/assets/completion.bash DESTINATION share/bash-completion/completions RENAME slipway)
install(FILES src/cli/assets/completion.zsh DESTINATION share/zsh/site-functions RENAME _slipway)
install(FILES src/cli/assets/completion.fish DESTINATION share/fish/vendor_completions.d RENAME slipway.fish)
install(FILES LICENSE DESTINATION share/doc/slipway)

# This component leaves the installed program with only that RPATH. A new one must fit in the space of the old.
set(private_libraries $ORIGIN/../lib/slipway)
set_property(TARGET slipway APPEND PROPERTY BUILD_RPATH ${private_libraries})
install(CODE "file(RPATH_SET FILE \"\${CMAKE_INSTALL_PREFIX}/bin/slipway\" NEW_RPATH [[${private_libraries}]])"
        COMPONENT private_libraries EXCLUDE_FROM_ALL)
